"""Keeps a results folder up to date. It runs one method at a time, and only those whose scores it does not hold."""

import gc
import shutil
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from flowiid.benchmarks.kept import PREDICTIONS, KeptPredictions
from flowiid.benchmarks.leaks import seen_scenes
from flowiid.benchmarks.methods import Method, Predictor
from flowiid.benchmarks.methods.spec import Target, resolve
from flowiid.benchmarks.pictures import pictured_samples
from flowiid.benchmarks.predict import MethodFailure
from flowiid.benchmarks.results import RESULT, SCORES, MethodRecord, Result, ResultRecord
from flowiid.benchmarks.selection import TestSet, scoring_code
from flowiid.benchmarks.trial import Gallery, Trial
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, write_atomic
from flowiid.common.locks import exclusive
from flowiid.common.progress import say
from flowiid.imaging.color import ColorSpace

_UNFINISHED = ".unfinished"  # <hash of a method's name>/<its scores' folder>, and a note of its predictions' folder
_HASH = "[0-9a-f]" * 16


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


@dataclass(frozen=True)
class Options:
    color_spaces: Mapping[str, ColorSpace] = field(default_factory=dict)  # by method
    keep_predictions: bool | None = None  # None: unless they are too large
    predictions: Path | None = None  # a folder that several results share, in place of their own
    keep_others: bool = True  # the methods that the results already hold stay
    pictures: bool = True


def run_benchmark(test_set: TestSet, targets: Mapping[str, Target], out: Path, options: Options) -> Result:
    if not targets:
        raise FlowIIDError("There is no method to score. Give one with --method.")
    if test_set.duplicates:
        say(f"Removed duplicate scenes: {some((f'{a} (as {b})' for a, b in test_set.duplicates.items()), 100)}.")
    if test_set.unusable:
        say(f"Left out for every method: {some(test_set.unusable)}")
    with exclusive(out, inside=True):
        return _Run(test_set, out, options).score(targets)


class _Run:
    def __init__(self, test_set: TestSet, out: Path, options: Options) -> None:
        self.test_set, self.out, self.options = test_set, out, options
        self.store = options.predictions or out / PREDICTIONS
        self.code = digest(scoring_code(test_set.protocol, test_set.source))
        self.pictured = pictured_samples(test_set) if options.pictures else []
        self.inputs = digest(test_set.source.name, test_set.input_digests())
        self.rows: dict[str, MethodRecord] = {}
        self.reused: list[str] = []

    def score(self, targets: Mapping[str, Target]) -> Result:
        earlier = self._earlier(targets)
        same_figures = earlier is None or earlier.fingerprint == self.test_set.fingerprint
        held = dict(earlier.methods) if earlier and self.options.keep_others else {}
        self.rows = dict(held) if same_figures else {}
        others = {name: row for name, row in held.items() if name not in targets and self._can_rescore(row)}
        if len(targets) + len(others) > 1:
            self.test_set.read.spool()
        for name, row in others.items():
            self._rescore(name, row, required=not same_figures)
        failures = {}
        for name, target in targets.items():
            try:
                self._try(name, target)
            except MethodFailure as error:
                failures[name] = str(error)
                continue
            if same_figures and self.options.keep_others:
                self._write_record()  # so that a kill during the next method leaves this row
        if self.reused:
            say(f"Reused the scores of {some(self.reused)}: nothing that they depend on has changed.")
        # Under a changed protocol, the earlier results stay until all that replaces them is there.
        complete = held.keys() <= self.rows.keys() and bool(self.rows)
        result = self._commit() if complete else None
        if failures:
            raise MethodsFailed(failures, result)
        assert result is not None
        return result

    def _earlier(self, targets: Mapping[str, Target]) -> ResultRecord | None:
        if not (self.out / RESULT).exists():
            if foreign := [name for name in ("scores.csv", "summary.csv") if (self.out / name).exists()]:
                raise FlowIIDError(
                    f"{self.out} already holds a {foreign[0]} that flowiid did not write. Choose another --out."
                )
            return None
        earlier = ResultRecord.load(self.out / RESULT)
        if earlier.fingerprint == self.test_set.fingerprint or not self.options.keep_others:
            return earlier
        protocol = self.test_set.protocol
        only_added = earlier.inputs == self.inputs and protocol.extends(earlier.protocol)
        lost = [
            name
            for name, row in earlier.methods.items()
            if name not in targets and not (only_added and self._can_rescore(row))
        ]
        if earlier.protocol.name != protocol.name:
            raise FlowIIDError(
                f"{self.out} holds results of {earlier.protocol.name}, which cannot be ranked with these. Choose "
                f"another --out; with --predictions {self.out / PREDICTIONS}, kept predictions are used again."
            )
        if lost:
            raise FlowIIDError(
                f"{self.out} holds results of another {earlier.protocol.name} or of other files, which cannot be "
                f"ranked with these. Give {some(lost, 4)} again with --method, or choose another --out."
            )
        return earlier

    def _can_rescore(self, row: MethodRecord) -> bool:
        return bool(row.identity and row.predictions and (self.store / row.predictions).is_dir())

    def _rescore(self, name: str, row: MethodRecord, required: bool) -> None:
        """Bring a row that was not asked for up to today's protocol and scoring code, from its kept predictions."""

        def absent() -> Predictor:
            raise FlowIIDError("Some of its predictions are no longer kept.")

        try:
            scored = self._scored(name, Method(row.declaration, row.identity, absent, settings=row.settings))
        except MethodFailure as error:
            if required:
                raise FlowIIDError(f"{name}: {error} Give it again with --method, or choose another --out.") from error
        else:
            self.rows[name] = scored.model_copy(update={"seen_test_scenes": row.seen_test_scenes})

    def _try(self, name: str, target: Target) -> None:
        try:
            method = resolve(target, self.options.color_spaces.get(name))
        except FlowIIDError as error:
            raise MethodFailure(str(error)) from error
        try:
            self.rows[name] = self._scored(name, method, asked=True)
        finally:
            if isinstance(target, str) and target.startswith("python:"):
                del method
                gc.collect()  # a module and its functions hold each other, and with them its weights

    def _scored(self, name: str, method: Method, asked: bool = False) -> MethodRecord:
        test_set, identity = self.test_set, method.identity or uuid.uuid4().hex
        lights = test_set.light_digests if method.declaration.multi_image else None
        folder = self.out / "methods" / digest(identity, test_set.fingerprint, lights, self.code, self.pictured)
        kept = KeptPredictions(self.store / digest(identity, test_set.source.name, test_set.preparation))
        keep = self.options.keep_predictions if asked else True
        lacking = asked and keep and method.load and not all(kept.path(f.key).exists() for f in test_set.frames)
        if lacking or not (folder / SCORES).exists():
            work = self._work_folder(name, folder.name, kept)
            gallery = Gallery(set(self.pictured), self.out / "truth" / test_set.fingerprint)
            Trial(name, method, test_set, work, kept, keep, gallery).run()
            shutil.rmtree(folder, ignore_errors=True)
            folder.parent.mkdir(exist_ok=True)
            work.rename(folder)
            shutil.rmtree(work.parent)
        elif asked:
            self.reused.append(name)
        return MethodRecord(
            folder=folder.name,
            declaration=method.declaration.model_copy(update={"training_scenes": {}}),  # thousands of names
            seen_test_scenes=seen_scenes(method.declaration, test_set),
            settings=method.settings,
            identity=identity if method.load else None,
            predictions=kept.folder.name if method.load else None,
        )

    def _work_folder(self, name: str, scores: str, kept: KeptPredictions) -> Path:
        """What an earlier method of this name left unfinished is of no more use."""
        work = self.out / _UNFINISHED / digest(name) / scores
        if not work.exists():
            shutil.rmtree(work.parent, ignore_errors=True)
        write_atomic(work.with_name(PREDICTIONS), kept.folder.name)
        return work

    def _write_record(self) -> None:
        test_set = self.test_set
        record = ResultRecord(
            protocol=test_set.protocol,
            metrics=test_set.protocol.metric_facts(),
            source=test_set.source.name,
            fingerprint=test_set.fingerprint,
            inputs=self.inputs,
            samples=len(test_set.frames),
            missing=test_set.missing,
            duplicates=test_set.duplicates,
            unusable=test_set.unusable,
            pictured=self.pictured,
            methods=self.rows,
        )
        write_atomic(self.out / RESULT, record.model_dump_json(indent=1))

    def _commit(self) -> Result:
        self._write_record()
        result = Result.open(self.out)
        result.write_tables()
        _prune(self.out / "methods", {row.folder for row in self.rows.values()})
        _prune(self.out / "truth", {self.test_set.fingerprint})
        with suppress(OSError):
            (self.out / _UNFINISHED).rmdir()
        if not self.options.predictions:
            prune_predictions(self.store, [self.out])
        return result


def prune_predictions(store: Path, results: Iterable[Path]) -> None:
    """Delete the kept predictions that no row and no unfinished run of these results folders uses."""
    used: set[str | None] = set()
    for folder in results:
        used.update(note.read_text() for note in folder.glob(f"{_UNFINISHED}/*/{PREDICTIONS}"))
        if (folder / RESULT).exists():
            used.update(row.predictions for row in ResultRecord.load(folder / RESULT).methods.values())
    _prune(store, used)


def _prune(parent: Path, used: Iterable[str | None]) -> None:
    for folder in parent.glob(_HASH):
        if folder.name not in used or not any(folder.iterdir()):
            shutil.rmtree(folder)
