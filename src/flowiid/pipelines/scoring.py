"""`bench`, `report` and `compare`, as Python and the command line both call them."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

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
Spec = str | Callable[..., Any]


def _named(methods: Iterable[Spec]) -> dict[str, Target]:
    listed = list(methods)
    functions = {getattr(method, "__name__", type(method).__name__): method for method in listed if callable(method)}
    targets: dict[str, Target] = {
        **named_targets(str(method) for method in listed if not callable(method)),
        **functions,
    }
    if len(targets) < len(listed):
        raise FlowIIDError("Two methods have one name. Pass a dict from names to methods.")
    return targets


def bench(
    protocol: Location,
    data: Location,
    methods: Mapping[str, Target] | Iterable[Spec] | Spec,
    out: Location | None = None,
    *,
    source: str | None = None,
    extra: Location | None = None,
    subset: bool = False,
    color_space: Mapping[str, ColorSpace] | ColorSpace | None = None,
) -> Result:
    """Score methods under a protocol. The result's `scores` and `summary` are DataFrames.

    `methods` is a list of SPECs or callables, or maps names to SPECs, paths or callables. With `out`, the result is
    saved there, beside the methods that the folder already holds, and scores that it holds are not computed again.

    >>> bench("mit-barron", "MIT-intrinsic", ["retinex-color", "mine=predictions"]).summary
    """
    targets = (
        methods
        if isinstance(methods, Mapping)
        else _named([methods] if isinstance(methods, str) or callable(methods) else methods)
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


def report(results: Iterable[Result | Location] | Result | Location, out: Location, *, mlflow: bool = False) -> Path:
    """Write the leaderboard site for results folders, and return its front page."""
    from flowiid.reports.site import write_site

    listed = [results] if isinstance(results, Result | str | Path) else results
    folders = [result.folder if isinstance(result, Result) else Path(result) for result in listed]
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
