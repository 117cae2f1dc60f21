"""Where the workspace and unfinished work are."""

import os
from pathlib import Path

from flowiid.common.files import digest


def workspace_root() -> Path | None:
    """Return the real workspace, also from inside the temporary copy that `dvc exp run --temp` makes."""
    if root := os.environ.get("DVC_ROOT"):
        return Path(root)
    folders = Path.cwd(), *Path.cwd().parents
    return next((f for f in folders if (f / "dvc.yaml").is_file() and (f / "pipelines").is_dir()), None)


def work_folder(out: Path, *inputs: object) -> Path:
    """Return the folder in which work on `out` waits. Other inputs or code get another, so nothing stale is resumed."""
    name = f"{out.resolve().name}-{digest(inputs)}"
    # DVC deletes a stage's outputs before it runs, and hashes the folders around them.
    root = os.environ.get("DVC_ROOT")
    return Path(root, ".work", name) if root else out.resolve().with_name(f".{name}")
