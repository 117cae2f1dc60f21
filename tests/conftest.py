import os
import shutil
import sys
from pathlib import Path

import pytest

# Test workers already fill the cores.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("FLOWIID_ALEXNET", None)
os.environ.pop("TORCH_HOME", None)

from helpers import flowiid


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """The workers share it, as a user's commands would."""
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.getbasetemp().parent / "cache")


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
