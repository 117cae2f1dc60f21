"""`bench`, `report` and `compare`, as Python and the command line both call them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from flowiid.benchmarks.compare import Comparison, compare_methods
from flowiid.benchmarks.methods.spec import Target
from flowiid.benchmarks.names import named_targets
from flowiid.benchmarks.protocol import load_protocol
from flowiid.benchmarks.results import Result
from flowiid.benchmarks.runner import run_benchmark
from flowiid.benchmarks.selection import select
from flowiid.common.errors import FlowIIDError, some
from flowiid.imaging.color import ColorSpace
from flowiid.reports.board import load_boards

Location = str | Path


def bench(
    protocol: Location,
    data: Location,
    methods: Mapping[str, Target] | Iterable[str] | str,
    out: Location | None = None,
    *,
    source: str | None = None,
    extra: Location | None = None,
    subset: bool = False,
    color_space: Mapping[str, ColorSpace] | ColorSpace | None = None,
) -> Result:
    """Score methods under a protocol. The result's `scores` and `summary` are DataFrames.

    `methods` is a list of SPECs, or maps names to SPECs, paths or callables. With `out`, the result is also saved
    there, beside the methods that the folder already holds, and scores that it holds are not computed again.

    >>> bench("mit-barron", "MIT-intrinsic", ["retinex-color", "mine=predictions"]).summary
    """
    targets = (
        methods if isinstance(methods, Mapping) else named_targets([methods] if isinstance(methods, str) else methods)
    )
    spaces = dict.fromkeys(targets, color_space) if isinstance(color_space, str) else dict(color_space or {})
    if unknown := [
        f"{name}={space}" for name, space in spaces.items() if name not in targets or space not in ("srgb", "linear")
    ]:
        raise FlowIIDError(f"The colour space {some(unknown)} must name one of the methods, and be srgb or linear.")
    test_set = select(load_protocol(protocol), Path(data), source, Path(extra) if extra else None, subset)
    if out is not None:
        return run_benchmark(test_set, targets, Path(out), spaces)
    with TemporaryDirectory() as scratch:
        return run_benchmark(test_set, targets, Path(scratch), spaces, pictures=False)


def report(results: Iterable[Location] | Location, out: Location, *, mlflow: bool = False) -> Path:
    """Write the leaderboard site for results folders, and return its front page."""
    from flowiid.reports.site import write_site

    folders = [Path(folder) for folder in ([results] if isinstance(results, str | Path) else results)]
    if any(folder.resolve().is_relative_to(Path(out).resolve()) for folder in folders):
        raise FlowIIDError(
            f"{out} holds the results themselves, and a report replaces its folder. Choose another --out."
        )
    boards = load_boards(folders)
    write_site(boards, Path(out))
    if mlflow:
        from flowiid.pipelines.stages.track import log_results

        log_results(boards, Path(out))
    return Path(out, "index.html")


def compare(results: Result | Location, a: str, b: str, other: Result | Location | None = None) -> Comparison:
    """Test, for each metric, whether method `a` beats `b`, which is looked up in `other` if that is given."""
    first, second = (
        found if isinstance(found, Result) else Result.open(Path(found)) for found in (results, other or results)
    )
    return compare_methods(first, a, second, b)
