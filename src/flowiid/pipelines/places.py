"""Where unfinished work and machine-local state live."""

import os
from pathlib import Path

from flowiid.common.code import code_digest
from flowiid.common.files import digest, file_digest

SITE = Path("reports/site")


def scores_folder(stage: str, name: str) -> Path:
    return Path("reports/scores", stage, name)


def workspace_root() -> Path | None:
    """Return the real workspace, also from inside the temporary copy that `dvc exp run --temp` makes."""
    if root := os.environ.get("DVC_ROOT"):
        return Path(root)
    folders = Path.cwd(), *Path.cwd().parents
    return next((f for f in folders if (f / "dvc.yaml").is_file() and (f / "pipelines").is_dir()), None)


def work_folder(out: Path, modules: list[str], *inputs: object) -> Path:
    """Return the folder in which work on `out` waits. Other inputs or code get another, so nothing stale is resumed."""
    name = f"{out.resolve().name}-{digest(code_digest(*modules), inputs)}"
    # DVC deletes a stage's outputs before it runs, and hashes the folders around them.
    root = os.environ.get("DVC_ROOT")
    return Path(root, ".work", name) if root else out.resolve().with_name(f".{name}")


def tracking_folder() -> Path:
    return (workspace_root() or Path.cwd()).resolve() / "mlflow"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{tracking_folder() / 'mlflow.db'}"


def tracking_receipt() -> Path:
    """Return the file whose existence says that this MLflow has the current report."""
    name = digest(tracking_uri(), file_digest(SITE / "index.html"))
    return tracking_folder() / "logged" / name
