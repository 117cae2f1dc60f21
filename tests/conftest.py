import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Test workers already fill the cores.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.pop("MLFLOW_TRACKING_URI", None)

from flowiid.cli.main import app


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("FLOWIID_TEST_DATA")
    if not folder:
        pytest.skip("FLOWIID_TEST_DATA does not name the folder of reference data")
    return (Path(__file__).parents[1] / folder).resolve()


@pytest.fixture(scope="session")
def mit(shared):
    return shared / "data" / "MIT-intrinsic"


@pytest.fixture
def mit_copy(mit, tmp_path):
    copy = shutil.copytree(mit, tmp_path / "MIT copy", copy_function=shutil.copyfile)
    for folder in [copy, *copy.rglob("*/")]:
        folder.chmod(0o755)
    return copy


def flowiid(*arguments):
    """Run a command in this process, so that its error arrives as an exception."""
    app([str(argument) for argument in arguments], standalone_mode=False)


def shell(*arguments, check=True, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


@pytest.fixture(scope="session")
def renders(tmp_path_factory):
    """Eleven scenes of each kind: eighteen for training, two for validation and two for testing."""
    folder = tmp_path_factory.mktemp("data") / "renders"
    flowiid("data", "render", "--out", folder, "--rooms", 11, "--objects", 11, "--size", 48)
    return folder


@pytest.fixture(scope="session")
def shards(renders):
    folder = renders.with_name("shards")
    flowiid("data", "convert", "folder", renders, "--out", folder, "--size", 48, "--samples-per-shard", 4)
    return folder
