"""`report`."""

from collections.abc import Iterable
from pathlib import Path

from flowiid.benchmarks.results import Result
from flowiid.reports.board import load_boards
from flowiid.reports.mlflow_runs import log_results
from flowiid.reports.site import write_site


def report(
    results: Iterable[Result | str | Path] | Result | str | Path, out: str | Path, *, mlflow: bool = False
) -> Path:
    """Write the leaderboard site for results or their folders, and return its front page.

    >>> report("results", "site")
    """
    listed = [results] if isinstance(results, Result | str | Path) else list(results)
    boards = load_boards(map(_folder, listed))
    write_site(boards, Path(out))
    if mlflow:
        log_results(boards, Path(out))
    return Path(out, "index.html")


def _folder(result: Result | str | Path) -> Path:
    if not isinstance(result, Result):
        return Path(result)
    return (result.illustrate() if result.illustrate else result).folder
