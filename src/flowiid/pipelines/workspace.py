"""Creates a workspace, and runs its pipeline."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import patch

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import write_atomic
from flowiid.common.locks import exclusive
from flowiid.common.places import workspace_root
from flowiid.common.receipts import IN_STAGE
from flowiid.common.resources import TEMPLATE
from flowiid.pipelines import stages
from flowiid.pipelines.dvc_calls import locked_stages, run_dvc
from flowiid.pipelines.graph import our_stages
from flowiid.pipelines.layout import PARAMS, WORK
from flowiid.pipelines.params import Params
from flowiid.pipelines.profiles import add_new_sections, load_params, load_profile, params_text, require_unedited
from flowiid.pipelines.raw_paths import PATHS, known_paths, parse_paths, save_paths
from flowiid.pipelines.release import require_current

if TYPE_CHECKING:
    from flowiid.pipelines.forecast import Rerun

_READMES = "data/README.md", "models/README.md", "reports/README.md"
_COPIED = "dvc.yaml", "pipelines", "benchmarks/protocols", ".dvc/config", ".dvc/.gitignore"
_IGNORED = ".work/", "data/renders/", "data/shards/", "data/verified/", "dvc_plots/", "mlflow/", "raw/", PATHS
_TRAINING = "vae", "flow", "finetune"


def init_workspace(folder: Path, profile: str) -> None:
    if clash := [name for name in (*_COPIED, PARAMS) if (folder / name).exists()]:
        raise FlowIIDError(f"{folder} already holds {some(clash)}. Choose a new folder.")
    params = load_profile(profile, folder)
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    for name in (*_COPIED, *_READMES, ".dvcignore"):
        if not (folder / name).exists():
            (folder / name).parent.mkdir(exist_ok=True)
            (shutil.copytree if (TEMPLATE / name).is_dir() else shutil.copyfile)(TEMPLATE / name, folder / name)
    outputs = [line for name in ("models", "reports") for line in (f"/{name}/*", f"!/{name}/README.md")]
    append_lines(folder / ".gitignore", [*(f"/{name}" for name in _IGNORED), *outputs])
    write_atomic(folder / PARAMS, params_text(params, profile))


def append_lines(path: Path, lines: Sequence[str]) -> None:
    """Add the lines that a file lacks."""
    text = path.read_text("utf-8") if path.exists() else ""
    if absent := [line for line in lines if line not in text.splitlines()]:
        write_atomic(path, "\n".join([*text.splitlines(), *absent, ""]))


def find_workspace() -> Path:
    if (root := workspace_root()) is None:
        raise FlowIIDError("This is not a workspace. Make one with `flowiid init DIR`, and run there.")
    return root


def _settings(root: Path, profile: str | None, data: Sequence[str], force: bool) -> tuple[Params, dict[str, Path]]:
    require_current(root)
    given = parse_paths(data)
    paths = known_paths() | given
    params = load_profile(profile, root, paths) if profile else load_params(root)
    if profile and not force:
        require_unedited(root)
    if unused := given.keys() - set(params.raw_datasets):
        used = f"It reads: {some(params.raw_datasets)}" if params.raw_datasets else "It reads no raw data"
        raise FlowIIDError(f"This pipeline has no dataset named {some(unused)}. {used}; is --profile missing?")
    return params, paths


def forecast_pipeline(profile: str | None, data: Sequence[str], force: bool) -> "list[Rerun]":
    from flowiid.pipelines.check import checked_stamps
    from flowiid.pipelines.forecast import forecast

    params, paths = _settings(root := find_workspace(), profile, data, force)
    with chdir(root):
        return forecast(params, checked_stamps(params, paths))


def run_pipeline(profile: str | None, data: Sequence[str], force: bool) -> tuple[Path, Params]:
    """Bring the workspace up to date. Mistakes that can be seen beforehand change nothing."""
    from flowiid.pipelines.check import checked_stamps

    params, paths = _settings(root := find_workspace(), profile, data, force)
    given = parse_paths(data)
    with exclusive(root / WORK, inside=True), chdir(root):
        checked_stamps(params, paths)
        if data:
            save_paths(root, given)
        if profile:
            write_atomic(root / PARAMS, params_text(params, profile))
        add_new_sections(root)
        if run_dvc("repro"):
            raise FlowIIDError(f"The pipeline stopped. {_restore(params)}, and the next run goes on from here.")
        if not stages.tracking_receipt().exists():  # the results were pulled, or MLflow is another one now
            stages.track(params)
    return root, params


def _restore(params: Params) -> str:
    """Bring back the outputs that DVC deleted to run a stage that then failed, and say how that went."""
    recorded = {Path(out["path"]) for stage in locked_stages().values() for out in stage.get("outs", [])}
    outs = [out for stage in our_stages(params) for out in stage.outs if out in recorded]
    if deleted := [str(out) for out in outs if not out.exists()]:
        run_dvc("checkout", "--quiet", "--allow-missing", *deleted)
    absent = [out for out in outs if not out.exists()]
    return f"DVC's cache lacks the earlier {some(absent, 3)}" if absent else "Earlier results are whole"


def run_stage(stage: str, names: list[str], launched: bool = False) -> None:
    """The launcher is applied here and not in dvc.yaml, where a change to it would rerun the stage."""
    require_current(Path())
    params = load_params()
    if stage in _TRAINING and params.launcher and not launched:
        command = f"{params.launcher} {shlex.join(['flowiid', 'stage', stage, *names, '--launched'])}"
        if subprocess.run(command, shell=True, check=False).returncode:  # the launcher is the user's own shell text
            raise FlowIIDError(f"This failed: {command}")
    else:
        with patch.dict(os.environ, {IN_STAGE: stage}):
            getattr(stages, stage)(params, *names)
