"""A workspace's results, now or at a git revision."""

from pathlib import Path

from flowiid.benchmarks.results import Result
from flowiid.common.errors import FlowIIDError
from flowiid.common.settings import parse_yaml
from flowiid.pipelines.params import Params
from flowiid.pipelines.places import scores_folder, workspace_root
from flowiid.pipelines.profiles import PARAMS, load_params

WORKSPACE = "workspace"  # DVC's name for the files as they are now


def results_at(revision: str = WORKSPACE) -> dict[str, Result]:
    """Return each benchmark's result. Those of a revision come from DVC's cache or remote."""
    root = workspace_root()
    if root is None:
        raise FlowIIDError("This is not a workspace. Name a results folder with --results.")
    if revision == WORKSPACE:
        return {name: Result.open(root / scores_folder("bench", name)) for name in load_params(root).benchmarks}
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    try:
        files = DVCFileSystem(str(root), rev=revision)

        def read(path: Path) -> bytes:
            return files.read_bytes(f"/{path.as_posix()}")

        params = Params.parse(parse_yaml(read(Path(PARAMS)), PARAMS), f"{PARAMS} at {revision}")
        return {name: Result.open(scores_folder("bench", name), read) for name in params.benchmarks}
    except (OSError, DvcException) as error:
        raise FlowIIDError(
            f"There are no results at {revision} ({error}). Is its dvc.lock committed, and its data fetched?"
        ) from error
