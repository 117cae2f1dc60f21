"""`compare`, for two methods of one result or of many."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from flowiid.benchmarks.results import Result, find_results
from flowiid.benchmarks.significance import Comparison, compare_methods
from flowiid.common.errors import FlowIIDError
from flowiid.common.progress import say

Candidate = tuple[Result, str, Result, str]


def compare(results: Result | str | Path, a: str, b: str, other: Result | str | Path | None = None) -> Comparison:
    """Test, for each metric, whether method `a` beats `b`, which is looked up in `other` if that is given.

    >>> compare("results", "mine", "retinex-color").metrics
    """
    first, second = (
        found if isinstance(found, Result) else Result.open(Path(found)) for found in (results, other or results)
    )
    return compare_methods(first, a, second, b)


def across_benchmarks(a: str, b: str, folders: Sequence[Path], may_pair: bool) -> dict[str, Comparison]:
    """Compare within each result. With `may_pair`, of exactly two the first holds A and the second B."""
    results = [Result.open(found) for folder in folders for found in find_results(folder)]
    paired = may_pair and len(folders) == len(results) == 2
    pairs = [(results[0], results[1])] if paired else zip(results, results, strict=True)
    return _compare_all(
        {f"{first.record.protocol.name} in {first.folder.name}": (first, a, second, b) for first, second in pairs}
    )


def across_revisions(before: Mapping[str, Result], after: Mapping[str, Result]) -> dict[str, Comparison]:
    """Compare each method with itself, in every benchmark that both have."""
    return _compare_all(
        {
            f"{benchmark}: {method}": (result, method, after[benchmark], method)
            for benchmark, result in before.items()
            if benchmark in after
            for method in result.record.methods
            if method in after[benchmark].record.methods
        }
    )


def _compare_all(candidates: Mapping[str, Candidate]) -> dict[str, Comparison]:
    comparisons, refusals = {}, []
    for title, candidate in candidates.items():
        try:
            comparisons[title] = compare_methods(*candidate)
        except FlowIIDError as error:
            refusals.append(f"{title}: {error}")
    if not comparisons:
        raise FlowIIDError(refusals[0] if refusals else "They have no benchmark and method in common.")
    for refusal in refusals:
        say(f"Not compared, {refusal}")
    return comparisons
