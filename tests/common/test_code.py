import sys
from pathlib import Path

import pytest
from helpers import ROOT

from flowiid.common.code import code_digest

SOURCE = '''
"""A module."""
from neighbour import gain

def f(x: int) -> int:
    """Doubles."""
    if x < 0:
        raise ValueError("negative")
    return gain() * x  # twice
'''


@pytest.fixture
def hashed(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())

    def hashed(source=SOURCE, neighbour="def gain():\n    return 2\n"):
        Path("some_module.py").write_bytes(source.encode())
        Path("neighbour.py").write_text(neighbour)
        sys.path_importer_cache.clear()
        return code_digest("some_module:f")

    return hashed


@pytest.mark.parametrize(
    ("old", "new"),
    [("twice", "two times"), ("Doubles", "Other"), ("\n", "\r\n"), ("x: int", "x: float"), ("negative", "below 0")],
)
def test_wording_and_layout_do_not_count(hashed, old, new):
    assert hashed() == hashed(SOURCE.replace(old, new))


@pytest.mark.parametrize(("old", "new"), [("< 0", "< 1"), ("* x", "+ x"), ("ValueError", "KeyError"), ("0:", "0.0:")])
def test_what_runs_counts(hashed, old, new):
    assert hashed() != hashed(SOURCE.replace(old, new))


def test_a_users_other_modules_count(hashed):
    assert hashed() != hashed(neighbour="def gain():\n    return 3\n")


def test_no_two_modules_share_a_name():
    modules = [path for path in (ROOT / "src/flowiid").rglob("*.py") if path.stem != "__init__"]
    stems = [path.stem.removesuffix("ing").removesuffix("s").removesuffix("e") for path in modules]
    assert {stem for stem in stems if stems.count(stem) > 1} == set()
