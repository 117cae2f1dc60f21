"""Keeps a results folder up to date: it runs only the methods whose scores it does not hold."""

import json
import platform
import shutil
import statistics
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from flowiid.benchmarks.evaluate import Evaluation, Trial, describe_failure, pictured_samples
from flowiid.benchmarks.method import Declaration, Method
from flowiid.benchmarks.methods.spec import Target, resolve
from flowiid.benchmarks.results import RESULT, SCORE_COLUMNS, TIMING, MethodRecord, Result, ResultRecord
from flowiid.benchmarks.selection import TestSet
from flowiid.benchmarks.statistics import summarise
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, exclusive, write_atomic, write_json
from flowiid.common.parallel import core_count
from flowiid.common.progress import say
from flowiid.data.sources import get_source
from flowiid.imaging.color import ColorSpace


class MethodsFailed(FlowIIDError):
    """Some methods gave no scores. `result` holds those of the others, which are saved."""

    def __init__(self, failures: Mapping[str, str], result: Result | None) -> None:
        kept = result.record.methods if result else {}
        lines = [
            f"{name}: {reason}" + (" Its earlier scores stand." if name in kept else "")
            for name, reason in failures.items()
        ]
        super().__init__("\n".join(lines))
        self.result = result


def run_benchmark(
    test_set: TestSet,
    targets: Mapping[str, Target],
    out: Path,
    color_spaces: Mapping[str, ColorSpace] | None = None,
    keep_others: bool = True,
    pictures: bool = True,
) -> Result:
    """Score `targets` into `out`. With `keep_others`, the methods that it already holds stay."""
    if not targets:
        raise FlowIIDError("There is no method to score. Give one with --method.")
    if test_set.duplicates:
        say(f"Removed duplicate scenes: {some((f'{a} (as {b})' for a, b in test_set.duplicates.items()), 100)}.")
    if test_set.unusable:
        say(f"Left out for every method: {some(test_set.unusable)}")
    with exclusive(out):
        records = _earlier_records(out, test_set, targets) if keep_others else {}
        methods, failures = {}, {}
        for name, target in targets.items():
            try:
                methods[name] = resolve(name, target, test_set, (color_spaces or {}).get(name))
            except Exception as error:  # importing a method runs anybody's code
                failures[name] = describe_failure(error, "while loading")
        keys = {name: _cache_key(method, test_set, pictures) for name, method in methods.items()}
        todo = {key: methods[name] for name, key in keys.items() if not (out / "methods" / key).exists()}
        pictured = pictured_samples(test_set) if pictures else []
        reasons = _score(todo, test_set, out, pictured)
        for name, key in keys.items():
            if key in reasons:
                failures[name] = reasons[key]
            else:
                records[name] = _record(methods[name], key, test_set)
        result = _commit(records, test_set, out, pictured) if len(failures) < len(targets) else None
        if failures:
            raise MethodsFailed(failures, result or (Result.open(out) if records else None))
    assert result is not None
    return result


def _earlier_records(out: Path, test_set: TestSet, targets: Mapping[str, Target]) -> dict[str, MethodRecord]:
    if not (out / RESULT).exists():
        if foreign := [name for name in ("scores.csv", "summary.csv") if (out / name).exists()]:
            raise FlowIIDError(f"{out} already holds a {foreign[0]} that flowiid did not write. Choose another --out.")
        return {}
    earlier = ResultRecord.load(out / RESULT)
    if earlier.fingerprint == test_set.fingerprint():
        return dict(earlier.methods)
    if earlier.protocol.name == test_set.protocol.name and earlier.methods.keys() <= targets.keys():
        return {}
    raise FlowIIDError(
        f"{out} holds {earlier.protocol.name} results of another protocol or other files ({some(earlier.methods, 4)}). "
        "They cannot be ranked with these: choose another --out."
    )


def _cache_key(method: Method, test_set: TestSet, pictures: bool) -> str:
    if method.fingerprint is None:
        return digest(uuid.uuid4())
    lights = test_set.light_digests if method.declaration.multi_image else None
    code = code_digest(__name__, f"flowiid.data.sources.{test_set.source}")
    return digest(method.fingerprint, test_set.fingerprint(), lights, code, pictures)


def _seen_scenes(declaration: Declaration, test_set: TestSet) -> list[str]:
    listed = {source.lower(): scenes for source, scenes in declaration.training_scenes.items()}
    if test_set.source in listed:
        trained = {scene.lower() for scene in listed[test_set.source]}
        return sorted(scene for scene in test_set.scenes if scene.lower() in trained)
    if test_set.source not in map(str.lower, declaration.trained_on):
        return []
    # It names the dataset and no scenes: take it to have seen the training split, or all of a dataset without one.
    everything = getattr(get_source(test_set.source), "TEST_ONLY", False)
    return sorted({frame.scene for frame in test_set.frames if everything or frame.split != "test"})


def _record(method: Method, key: str, test_set: TestSet) -> MethodRecord:
    declaration = method.declaration.model_copy(update={"training_scenes": {}})  # thousands of names
    seen = _seen_scenes(method.declaration, test_set)
    return MethodRecord(folder=key, declaration=declaration, seen_test_scenes=seen, settings=method.settings)


def _score(methods: Mapping[str, Method], test_set: TestSet, out: Path, pictured: list[str]) -> dict[str, str]:
    """Write each method's folder, and return why any has none."""
    scratch = out / ".scoring"
    shutil.rmtree(scratch, ignore_errors=True)
    trials = {key: Trial(method, scratch / key) for key, method in methods.items()}
    try:
        Evaluation(test_set, out / "truth" / test_set.fingerprint(), pictured).run(list(trials.values()))
        for key, trial in trials.items():
            if not trial.failure and not trial.scores:
                trial.failure = f"It gives no component that {test_set.protocol.name} scores."
            if trial.failure:
                continue
            summary = summarise(pd.DataFrame(trial.scores, columns=SCORE_COLUMNS), test_set.protocol.average)
            tables = {"scores": trial.scores, "summary": summary.to_numpy().tolist()}
            write_atomic(trial.folder / "scores.json", json.dumps(tables))
            if not trial.method.precomputed:
                write_json(trial.folder / TIMING, {"seconds": statistics.median(trial.seconds), "hardware": hardware()})
            (out / "methods").mkdir(exist_ok=True)
            trial.folder.rename(out / "methods" / key)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return {key: trial.failure for key, trial in trials.items() if trial.failure}


def _commit(methods: dict[str, MethodRecord], test_set: TestSet, out: Path, pictured: list[str]) -> Result:
    record = ResultRecord(
        protocol=test_set.protocol,
        source=test_set.source,
        fingerprint=test_set.fingerprint(),
        samples=len(test_set.frames),
        missing=test_set.missing,
        duplicates=test_set.duplicates,
        unusable=test_set.unusable,
        pictured=pictured,
        methods=methods,
    )
    write_atomic(out / RESULT, record.model_dump_json(indent=1))
    result = Result.open(out)
    result.write_tables()
    in_use = {record.fingerprint, *(method.folder for method in methods.values())}
    for parent in ("methods", "truth"):
        for folder in (out / parent).glob("[0-9a-f]" * 16):
            if folder.name not in in_use:
                shutil.rmtree(folder)
    return result


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    processor = next(
        (line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine()
    )
    torch = sys.modules.get("torch")
    gpu = f", {torch.cuda.get_device_name()}" if torch and torch.cuda.is_initialized() else ""
    return f"{core_count()} cores of {processor}{gpu}"
