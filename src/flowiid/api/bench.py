"""`bench` and `inputs`."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from flowiid.benchmarks.inputs import write_inputs
from flowiid.benchmarks.methods.spec import Target, named_targets
from flowiid.benchmarks.protocol import Protocol, load_protocol
from flowiid.benchmarks.results import Result
from flowiid.benchmarks.runner import Options, run_benchmark
from flowiid.benchmarks.selection import TestSet, select
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.progress import say
from flowiid.data.sources import SOURCES
from flowiid.imaging.color import ColorSpace

Location = str | Path
Spec = str | Callable[..., Any]


def bench(
    protocol: Location | Protocol,
    data: Location,
    methods: Mapping[str, Target] | Iterable[Spec] | Spec,
    out: Location | None = None,
    *,
    source: str | None = None,
    extra: Location | None = None,
    subset: bool = False,
    color_space: Mapping[str, ColorSpace] | ColorSpace | None = None,
    keep_predictions: bool | None = None,
    predictions: Location | None = None,
    keep_others: bool = True,
) -> Result:
    """Score methods under a protocol. The result's `scores` and `summary` are DataFrames.

    `methods` is a list of SPECs or callables, or maps names to SPECs, paths or callables. With `out`, the result is
    saved there, and what the folder holds is not computed again. Its other methods stay, unless `keep_others` is off.
    A method's predictions are kept there, or in the folder `predictions`: up to 2 GB, or as `keep_predictions` says.

    >>> bench("mit-barron", "MIT-intrinsic", ["retinex-color", "mine=predictions"]).summary
    """
    targets = _named(methods)
    spaces = dict.fromkeys(targets, color_space) if isinstance(color_space, str) else dict(color_space or {})
    if unknown := [
        f"{name}={space}" for name, space in spaces.items() if name not in targets or space not in ("srgb", "linear")
    ]:
        raise FlowIIDError(f"The colour space {some(unknown)} must name one of the methods, and be srgb or linear.")
    test_set = _test_set(protocol, data, source, extra, subset)
    store = Path(predictions) if predictions else None
    options = Options(spaces, keep_predictions, store, keep_others, pictures=out is not None)
    if out is not None:
        return run_benchmark(test_set, targets, Path(out), options)
    with TemporaryDirectory() as scratch:
        return run_benchmark(test_set, targets, Path(scratch), options)


def inputs(
    protocol: Location,
    data: Location,
    out: Location,
    format: str = "exr",
    color_space: ColorSpace = "linear",
    *,
    source: str | None = None,
    extra: Location | None = None,
    subset: bool = False,
) -> int:
    """Write exactly the images that a method must see, and return their number."""
    test_set = _test_set(protocol, data, source, extra, subset)
    write_inputs(test_set, Path(out), format, color_space)
    return len(test_set.frames)


def _test_set(
    name: Location | Protocol, data: Location, kind: str | None, extra: Location | None, subset: bool
) -> TestSet:
    protocol = name if isinstance(name, Protocol) else load_protocol(name)
    source = SOURCES[kind or protocol.source or "folder"]
    test_set = select(protocol, Path(data), source, Path(extra) if extra else None, subset)
    if source.remark and (remark := source.remark(Path(data), test_set.listed)):
        say(remark)
    return test_set


def _named(methods: Mapping[str, Target] | Iterable[Spec] | Spec) -> Mapping[str, Target]:
    if isinstance(methods, Mapping):
        return methods
    listed = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
    functions = {getattr(method, "__name__", type(method).__name__): method for method in listed if callable(method)}
    targets: dict[str, Target] = {**named_targets(str(m) for m in listed if not callable(m)), **functions}
    if len(targets) < len(listed):
        raise FlowIIDError("Two methods have one name. Pass a dict from names to methods.")
    return targets
