"""`bench`, `load_results` and `inputs`."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from flowiid.benchmarks.inputs import write_inputs
from flowiid.benchmarks.methods.declaration import Declaration, Stated
from flowiid.benchmarks.methods.spec import Target, named_targets
from flowiid.benchmarks.protocol import Protocol, load_protocol, protocol_names
from flowiid.benchmarks.results import Result, find_results
from flowiid.benchmarks.runner import MethodsFailed, Options, run_benchmark
from flowiid.benchmarks.selection import TestSet, select
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.places import workspace_root
from flowiid.common.progress import say
from flowiid.data.sources import SOURCES, Source
from flowiid.imaging.color import ColorSpace

Location = str | Path
Spec = str | Callable[..., Any]
EVERY_METHOD = ""  # in `color_space`


def bench(
    protocol: Location | Protocol,
    data: Location,
    methods: Mapping[str, Target] | Iterable[Spec] | Spec,
    out: Location | None = None,
    *,
    source: str | Source | None = None,
    extra: Location | None = None,
    subset: bool = False,
    color_space: Mapping[str, str] | str | None = None,
    keep_predictions: bool | None = None,
    predictions: Location | None = None,
    keep_others: bool = True,
) -> Result:
    """Score methods under a protocol. The result's `scores` and `summary` are DataFrames.

    `methods` is a list of SPECs or callables, or maps names to SPECs, paths or callables. With `out`, the result is
    saved there, and what the folder holds is not computed again. Its other methods stay, unless `keep_others` is off.
    A method's predictions are kept there, or in the folder `predictions`: up to 2 GB, or as `keep_predictions` says.
    `color_space` is `SPACE` or `INPUT:OUTPUT`: by a method's name, or one for all methods that state none.

    >>> bench("mit-barron", "MIT-intrinsic", ["retinex-color", "mine=predictions"]).summary
    """
    if not (targets := _named(methods)):
        raise FlowIIDError("There is no method to score. Give one with --method.")
    stated = _stated({EVERY_METHOD: color_space} if isinstance(color_space, str) else color_space or {}, targets)
    test_set = _test_set(protocol, data, source, extra, subset)
    if test_set.missing:
        say(f"This is a subset: {some(test_set.missing, 4)}.")
    if test_set.duplicates:
        say(f"Removed duplicate scenes: {some((f'{a} (as {b})' for a, b in test_set.duplicates.items()), 100)}.")
    if test_set.unusable:
        say(f"Left out for every method: {some(test_set.unusable)}")
    options = Options(stated, keep_predictions, Path(predictions) if predictions else None, keep_others)
    if out is None:
        return _Unsaved(test_set, options).score(targets)
    return run_benchmark(test_set, targets, Path(out), options)


class _Unsaved:
    """A temporary results folder, which lasts as long as its result. Its pictures are made only if a report asks."""

    def __init__(self, test_set: TestSet, options: Options) -> None:
        self.test_set, self.options, self.folder = test_set, options, Path(tempfile.mkdtemp(prefix="flowiid-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def score(self, targets: Mapping[str, Target]) -> Result:
        try:
            result = run_benchmark(
                self.test_set, targets, self.folder / "results", replace(self.options, pictures=False)
            )
        except MethodsFailed as error:
            error.result = error.result and self._held(error.result, targets)
            raise
        return self._held(result, targets)

    def _held(self, result: Result, targets: Mapping[str, Target]) -> Result:
        saved = {name: targets[name] for name, row in result.record.methods.items() if not row.predictions}

        def illustrate() -> Result:
            """Only what has its predictions on the disk is scored again. If those have changed, there is no gallery."""
            copy = self.folder / "illustrated"
            shutil.copytree(result.folder, copy, ignore=shutil.ignore_patterns("predictions"), dirs_exist_ok=True)
            store = self.options.predictions or result.folder / "predictions"
            try:
                options = replace(self.options, predictions=store, keep_predictions=None, keep_others=True)
                again = run_benchmark(self.test_set, saved, copy, options)
            except FlowIIDError:
                return result
            return again if again.summary.equals(result.summary) else result

        return replace(result, illustrate=illustrate)


def load_results(folder: Location) -> Result:
    """Open again what `bench` saved.

    >>> load_results("results").table
    """
    first, *others = find_results(Path(folder).expanduser())
    if others:
        raise FlowIIDError(f"{folder} holds several results. Give one of: {some([first, *others])}.")
    return Result.open(first)


def protocol_table() -> tuple[list[str], list[list[str]]]:
    """Return the headings and rows of a table of the protocols, ours and the workspace's."""
    rows = []
    for protocol in (load_protocol(name, workspace_root()) for name in protocol_names(workspace_root())):
        if protocol.source and protocol.source != "folder":
            source = SOURCES[protocol.source]
            rows.append([protocol.name, source.title or source.name, source.obtained, source.met_real_files])
        elif protocol.samples.several_lights:
            rows.append([protocol.name, "`--source` mit, mid, arap or folder", "As for that source", "Yes, on MIT"])
        else:
            rows.append([protocol.name, "Any `--source`, or shards", "Your own, or `flowiid data render`", "Renders"])
    return ["Protocol", "Data", "How to get it", "Has it met the real files?"], rows


def inputs(
    protocol: Location,
    data: Location,
    out: Location,
    format: str = "exr",
    color_space: ColorSpace = "linear",
    *,
    source: str | Source | None = None,
    extra: Location | None = None,
    subset: bool = False,
) -> int:
    """Write exactly the images that a method must see, and return their number."""
    test_set = _test_set(protocol, data, source, extra, subset)
    write_inputs(test_set, Path(out), format, color_space)
    return len(test_set.frames)


def _test_set(
    name: Location | Protocol, data: Location, kind: str | Source | None, extra: Location | None, subset: bool
) -> TestSet:
    protocol = name if isinstance(name, Protocol) else load_protocol(name, workspace_root())
    source = kind if isinstance(kind, Source) else SOURCES[kind or protocol.source or "folder"]
    test_set = select(protocol, Path(data), source, Path(extra) if extra else None, subset)
    if test_set.source.remark and (remark := test_set.source.remark(Path(data), test_set.listed)):
        say(remark)
    return test_set


def _named(methods: Mapping[str, Target] | Iterable[Spec] | Spec) -> Mapping[str, Target]:
    if isinstance(methods, Mapping):
        return methods
    listed = [methods] if isinstance(methods, str | Path) or callable(methods) else list(methods)
    functions = {getattr(method, "__name__", type(method).__name__): method for method in listed if callable(method)}
    targets: dict[str, Target] = {**named_targets(str(m) for m in listed if not callable(m)), **functions}
    if len(targets) < len(listed):
        raise FlowIIDError("Two methods have one name. Pass a dict from names to methods.")
    return targets


def _stated(spaces: Mapping[str, str], targets: Mapping[str, Target]) -> dict[str, Stated]:
    if unknown := spaces.keys() - {EVERY_METHOD, *targets}:
        raise FlowIIDError(f"A colour space is given for {some(sorted(unknown))}, which is not one of the methods.")

    def declaration(name: str) -> Declaration:
        if name not in spaces:
            return Declaration()
        seen, apart, given = spaces[name].partition(":")
        facts = {"input_space": seen, "output_space": given} if apart else {"color_space": seen}
        return Declaration.parse(facts, f"The colour space {spaces[name]}")

    return {name: Stated(declaration(name), declaration(EVERY_METHOD)) for name in targets}
