"""Finds what there is to compare: two methods under several benchmarks, or every method at two revisions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from flowiid.benchmarks.compare import Comparison, compare_methods
from flowiid.benchmarks.results import Result, find_results
from flowiid.common.errors import FlowIIDError
from flowiid.common.progress import say
from flowiid.pipelines.history import WORKSPACE, results_at


def across_benchmarks(a: str, b: str, folders: Sequence[Path]) -> dict[str, Comparison]:
    """Use the workspace's results if there are no `folders`. Of exactly two, the first holds A and the second B."""
    results = [Result.open(found) for folder in folders for found in find_results(folder)] or list(
        results_at().values()
    )
    pairs = [(results[0], results[1])] if len(folders) == len(results) == 2 else zip(results, results, strict=True)
    return _compare_all(
        {f"{first.record.protocol.name} in {first.folder.name}": (first, a, second, b) for first, second in pairs}
    )


def across_revisions(a: str, b: str = WORKSPACE) -> dict[str, Comparison]:
    before, after = results_at(a), results_at(b)
    return _compare_all(
        {
            f"{benchmark}: {method}": (result, method, after[benchmark], method)
            for benchmark, result in before.items()
            if benchmark in after
            for method in result.record.methods
            if method in after[benchmark].record.methods
        }
    )


def _compare_all(candidates: Mapping[str, tuple[Result, str, Result, str]]) -> dict[str, Comparison]:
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
