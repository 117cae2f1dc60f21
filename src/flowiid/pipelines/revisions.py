"""A workspace's results, now or at a git revision."""

from pathlib import Path

from flowiid.benchmarks.results import Result
from flowiid.common.errors import FlowIIDError
from flowiid.common.places import workspace_root
from flowiid.common.settings import parse_yaml
from flowiid.pipelines.layout import PARAMS, SCORES

WORKSPACE = "workspace"  # DVC's name for the files as they are now


def results_at(revision: str = WORKSPACE) -> dict[str, Result]:
    """Return each benchmark's result. Those of a revision come from DVC's cache or remote."""
    root = workspace_root()
    if root is None:
        raise FlowIIDError("This is not a workspace. Name a results folder with --results.")
    if revision == WORKSPACE:
        return {name: Result.open(root / SCORES / "bench" / name) for name in _benchmarks((root / PARAMS).read_bytes())}
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    try:
        files = DVCFileSystem(str(root), rev=revision)

        def read(path: Path) -> bytes:
            return files.read_bytes(f"/{path.as_posix()}")

        return {name: Result.open(SCORES / "bench" / name, read) for name in _benchmarks(read(Path(PARAMS)))}
    except (OSError, DvcException, FlowIIDError) as error:
        raise FlowIIDError(
            f"There are no results at {revision}. Is its dvc.lock committed, and its data fetched? ({error})"
        ) from error


def _benchmarks(params: bytes) -> list[str]:
    """Only their names are read, so no plugin of another revision is needed."""
    values = parse_yaml(params, PARAMS)
    if not isinstance(values, dict) or not isinstance(values.get("benchmarks"), dict):
        raise FlowIIDError(f"{PARAMS} lacks benchmarks.")
    return list(map(str, values["benchmarks"]))
