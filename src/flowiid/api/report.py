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
    listed = [results] if isinstance(results, Result | str | Path) else results
    boards = load_boards(result.folder if isinstance(result, Result) else Path(result) for result in listed)
    write_site(boards, Path(out))
    if mlflow:
        log_results(boards, Path(out))
    return Path(out, "index.html")
