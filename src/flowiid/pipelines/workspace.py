"""Creates a workspace, and runs its pipeline."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import exclusive, write_atomic
from flowiid.common.resources import TEMPLATE
from flowiid.pipelines.datasets import PATHS, known_paths, no_path, parse_paths, save_paths
from flowiid.pipelines.params import Params
from flowiid.pipelines.places import tracking_receipt, workspace_root
from flowiid.pipelines.profiles import PARAMS, load_params, load_profile, params_text, require_unedited
from flowiid.pipelines.stages import run_stage

_COPIED = "dvc.yaml", "pipelines", "benchmarks/protocols", ".dvc/config", ".dvc/.gitignore"
_IGNORED = ".work/", "data/renders/", "data/shards/", "dvc_plots/", "mlflow/", "models/", "raw/", "reports/", PATHS


def init_workspace(folder: Path, profile: str) -> None:
    if clash := [name for name in (*_COPIED, PARAMS) if (folder / name).exists()]:
        raise FlowIIDError(f"{folder} already holds {some(clash)}. Choose a new folder.")
    params = load_profile(profile, folder)
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    for name in _COPIED:
        (folder / name).parent.mkdir(exist_ok=True)
        (shutil.copytree if (TEMPLATE / name).is_dir() else shutil.copyfile)(TEMPLATE / name, folder / name)
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write("".join(f"\n/{name}" for name in _IGNORED) + "\n")
    write_atomic(folder / PARAMS, params_text(params, profile))


def _dvc(*arguments: str) -> int:
    # Stages call `flowiid` by name, and this environment need not be the active one.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    with subprocess.Popen([sys.executable, "-m", "dvc", *arguments], env=os.environ | {"PATH": path}) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:  # DVC got it too, and must let go of its lock first
                continue


def run_pipeline(profile: str | None, data: Sequence[str], force: bool) -> tuple[Path, Params]:
    """Bring the workspace up to date. Mistakes that can be seen beforehand change nothing."""
    root = workspace_root()
    if root is None:
        raise FlowIIDError("This is not a workspace. Make one with `flowiid init DIR`, and run there.")
    given = parse_paths(data)
    paths = known_paths() | given
    params = load_profile(profile, root, paths) if profile else load_params(root)
    if profile and not force:
        require_unedited(root)
    if unused := given.keys() - set(params.raw_datasets):
        used = f"It reads: {some(params.raw_datasets)}" if params.raw_datasets else "It reads no raw data"
        raise FlowIIDError(f"This pipeline has no dataset named {some(unused)}. {used}; is --profile missing?")
    for name in params.raw_datasets:
        if name not in paths and not (root / "stamps" / "data" / name).exists():
            if name in params.all_sources and params.all_sources[name].optional:
                raise FlowIIDError(f"{no_path(name)} Or pass --profile again, which leaves it out.")
            raise no_path(name)
    with exclusive(root), chdir(root):
        if given:
            save_paths(root, paths)
        if profile:
            write_atomic(root / PARAMS, params_text(params, profile))
        if _dvc("repro"):
            _dvc("checkout", "--quiet", "--allow-missing")  # DVC deleted the failed stage's outputs before running it
            raise FlowIIDError("The pipeline stopped. Earlier results are whole, and the next run goes on from here.")
        if not tracking_receipt().exists():  # the results were pulled, or MLflow is another one now
            run_stage("track", [])
    return root, params
