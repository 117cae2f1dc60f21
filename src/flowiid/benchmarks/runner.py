"""Keeps a results folder up to date. It runs one method at a time, and only those whose scores it does not hold."""

import gc
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from flowiid.benchmarks.calibration import agree
from flowiid.benchmarks.kept import PREDICTIONS, KeptPredictions
from flowiid.benchmarks.leaks import seen_by_contents, seen_by_name
from flowiid.benchmarks.methods import Method, Predictor
from flowiid.benchmarks.methods.declaration import Stated
from flowiid.benchmarks.methods.spec import Request, Target, resolve, rows_of
from flowiid.benchmarks.pictures import pictured_samples
from flowiid.benchmarks.predict import MethodFailure
from flowiid.benchmarks.results import CALIBRATION, REMARKS, SCORES, MethodRecord, Result, ResultRecord
from flowiid.benchmarks.selection import TestSet, scoring_code
from flowiid.benchmarks.storage import ResultsFolder, prune_predictions, remove_ours
from flowiid.benchmarks.trial import Outputs, Trial
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest
from flowiid.common.listing import File
from flowiid.common.locks import exclusive
from flowiid.common.progress import say
from flowiid.common.settings import read_json

_FAILED, _OTHER_CODE = "failed when last run", "scored by other code"
# Thousands of names, and this machine's paths.
_UNRECORDED: dict[str, object] = {"training_scenes": {}, "provenance": None, "files": [], "training_shards": []}


class MethodsFailed(FlowIIDError):
    """Some methods gave no scores. `result` holds those of the others, which are saved."""

    def __init__(self, failures: Mapping[str, str], result: Result | None) -> None:
        kept = result.record.methods if result else {}
        lines = [
            f"{name}: {reason}" + ("\nIts earlier scores stay, without a rank." if name in kept else "")
            for name, reason in failures.items()
        ]
        super().__init__("\n".join(lines))
        self.result = result


@dataclass(frozen=True)
class Options:
    stated: Mapping[str, Stated] = field(default_factory=dict)  # by method
    keep_predictions: bool | None = None  # None: unless they are too large
    predictions: Path | None = None  # a folder that several results share, in place of their own
    keep_others: bool = True  # the methods that the results already hold stay
    pictures: bool = True


def run_benchmark(test_set: TestSet, targets: Mapping[str, Target], out: Path, options: Options) -> Result:
    with exclusive(out, inside=True):
        return _Run(test_set, out, options).score(targets)


class _Run:
    def __init__(self, test_set: TestSet, out: Path, options: Options) -> None:
        self.test_set, self.out, self.options, self.folder = test_set, out, options, ResultsFolder(out)
        self.store = options.predictions or out / PREDICTIONS
        self.code = digest(scoring_code(test_set.protocol, test_set.source))
        self.pictured = pictured_samples(test_set) if options.pictures else []
        self.inputs = digest(test_set.source.name, test_set.input_digests())
        self.rows: dict[str, MethodRecord] = {}
        self.reused: list[str] = []
        self.holds_weights = False  # the last method may
        self.absent = test_set.protocol.absent_metrics()
        if reason := self.absent.get(first := next(iter(test_set.protocol.metrics))):
            raise FlowIIDError(f"{first} ranks this table, and {reason}.")

    def score(self, named: Mapping[str, Target]) -> Result:
        targets, failures = self._requests(named)
        earlier = self.folder.earlier if self.options.keep_others else None
        held = dict(earlier.methods) if earlier else {}
        same_figures = earlier is None or earlier.fingerprint == self.test_set.fingerprint
        if earlier and not same_figures:
            self._require_nothing_lost(earlier, targets)
        self.rows = dict(held) if same_figures else {}
        others = {name: row for name, row in held.items() if name not in targets and self._can_rescore(row)}
        if len(targets) + len(others) > 1:
            self.test_set.read.spool()
        for name, row in others.items():
            self._rescore(name, row, required=not same_figures)
        for name in failures:
            self._doubt(name)
        for name, (request, stated) in targets.items():
            if self.holds_weights:
                gc.collect()  # a user's module and its functions hold each other, and with them its weights
            self._doubt(name)  # until it has run
            try:
                self._try(name, request, stated)
            except MethodFailure as error:
                failures[name] = str(error)
            if same_figures and self.options.keep_others and self.rows:
                self.folder.commit(self._record())  # so that a kill during the next method leaves this row
        if self.reused:
            say(f"Reused the scores of {some(self.reused)}: nothing that they depend on has changed.")
        # Under a changed protocol, the earlier results stay until all that replaces them is there.
        result = self._finish() if self.rows and held.keys() <= self.rows.keys() else None
        if failures:
            raise MethodsFailed(failures, result)
        assert result is not None
        return replace(result, store=self.store)

    def _requests(self, named: Mapping[str, Target]) -> tuple[dict[str, tuple[Request, Stated | None]], dict[str, str]]:
        """Return the rows that are asked for, and why some targets give none."""
        requests: dict[str, tuple[Request, Stated | None]] = {}
        failures = {}
        for name, target in named.items():
            try:
                requests |= {
                    row: (asked, self.options.stated.get(name)) for row, asked in rows_of(name, target).items()
                }
            except FlowIIDError as error:
                failures[name] = str(error)
        return requests, failures

    def _doubt(self, name: str) -> None:
        if name in self.rows:
            self.rows[name] = self.rows[name].model_copy(update={"outdated": _FAILED})

    def _require_nothing_lost(self, earlier: ResultRecord, targets: Collection[str]) -> None:
        protocol = self.test_set.protocol
        if earlier.protocol.name != protocol.name:
            raise FlowIIDError(
                f"{self.out} holds results of {earlier.protocol.name}, which cannot be ranked with these. Choose "
                f"another --out; with --predictions {self.out / PREDICTIONS}, kept predictions are used again."
            )
        only_added = earlier.inputs == self.inputs and protocol.extends(earlier.protocol)
        rescored = {name for name, row in earlier.methods.items() if only_added and self._can_rescore(row)}
        if lost := [name for name in earlier.methods if name not in targets and name not in rescored]:
            raise FlowIIDError(
                f"The protocol or the data has changed since {self.out} was written, and its earlier rows cannot be "
                f"ranked with these. Give {some(lost, 4)} again with --method, or choose another --out."
            )

    def _can_rescore(self, row: MethodRecord) -> bool:
        return bool(row.identity and row.predictions and (self.store / row.predictions).is_dir())

    def _rescore(self, name: str, row: MethodRecord, required: bool) -> None:
        """Bring a row that was not asked for up to today's protocol and scoring code, from its kept predictions."""

        def absent() -> Predictor:
            raise FlowIIDError("Some of its predictions are no longer kept.")

        try:
            scored = self._scored(name, Method(row.declaration, row.identity, absent, settings=row.settings), False)
        except MethodFailure as error:
            if required:
                raise FlowIIDError(f"{name}: {error} Give it again with --method, or choose another --out.") from error
        else:
            outdated = _FAILED if row.outdated == _FAILED else None
            self._add(name, scored.model_copy(update={"seen_test_scenes": row.seen_test_scenes, "outdated": outdated}))

    def _try(self, name: str, request: Request, stated: Stated | None) -> None:
        try:
            method = resolve(request, replace(stated or Stated(), srgb=self.test_set.display_space("srgb")))
            seen = seen_by_name(method.declaration, self.test_set)
        except FlowIIDError as error:
            raise MethodFailure(str(error)) from error
        try:
            row = self._scored(name, method, True)
            seen |= seen_by_contents(method.declaration, self.test_set)
            self._add(name, row.model_copy(update={"seen_test_scenes": sorted(seen)}))
            if method.launch:
                self.folder.forget_run(name)
        except MethodFailure as error:
            if method.launch and any((run := self.folder.run_folder(name)).glob("outputs/*")):
                raise MethodFailure(f"{error}\nWhat it wrote stays in {run / 'outputs'}.") from error
            raise
        finally:
            ran = method.load and name not in self.reused
            self.holds_weights = bool(
                ran and isinstance(request.target, str | Path) and method.declaration.parameters != 0
            )

    def _add(self, name: str, row: MethodRecord) -> None:
        """The row was scored by today's code. Those that do not agree with it lose their rank."""
        self.rows[name] = row
        for other, held in self.rows.items():
            if held.outdated in (None, _OTHER_CODE):
                outdated = None if agree(held.calibration, row.calibration) else _OTHER_CODE
                self.rows[other] = held.model_copy(update={"outdated": outdated})

    def _scored(self, name: str, method: Method, asked: bool) -> MethodRecord:
        test_set, declaration, identity = self.test_set, method.declaration, method.identity or uuid.uuid4().hex
        lights = test_set.light_digests if declaration.multi_image else None
        scoring = self.code, self.pictured, declaration.free_scale, "as-is" in declaration.form
        folder, absent = self.out / "methods" / digest(identity, test_set.fingerprint, lights, scoring), {}
        if self.absent and not (folder / SCORES).exists():  # whole scores from another machine stay
            folder, absent = folder.with_name(digest(folder.name, sorted(self.absent))), self.absent
        kept = KeptPredictions(self.store / digest(identity, test_set.source.name, test_set.preparation))
        keep = self.options.keep_predictions if asked else True
        lacking = asked and keep and method.computes and not all(kept.path(f.key).exists() for f in test_set.frames)
        truth = self.out / "truth" / test_set.fingerprint
        needed = [folder / file for file in (SCORES, CALIBRATION, REMARKS)] + ([truth] if self.pictured else [])
        if lacking or not all(path.exists() for path in needed):
            work = self.folder.work_folder(name, folder.name, kept.folder.name)
            outputs = Outputs(work, kept, keep, set(self.pictured), truth, self.folder.run_folder(name))
            Trial(name, method, test_set, outputs, absent).run()
            self.folder.finish(work)
        elif asked:
            self.reused.append(name)
        if keep is False and not self.options.predictions:  # also those that a killed or an earlier run left
            remove_ours(kept.folder)
        remarks = read_json(File.at(folder / REMARKS))
        sees_all_lights = declaration.multi_image and test_set.protocol.compares_lights
        return MethodRecord(
            folder=folder.name,
            declaration=declaration.model_copy(update=_UNRECORDED),
            seen_test_scenes=[],
            settings=method.settings,
            identity=identity if method.computes else None,
            predictions=kept.folder.name if method.computes else None,
            calibration=read_json(File.at(folder / CALIBRATION)),
            levelled=declaration.free_scale and test_set.protocol.levels,
            unfair="multi-image" if sees_all_lights else remarks["unfair"],
            absent=absent,
            omitted=remarks["omitted"],
        )

    def _record(self) -> ResultRecord:
        test_set = self.test_set
        return ResultRecord(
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

    def _finish(self) -> Result:
        for name, row in list(self.rows.items()):
            if not (self.out / "methods" / row.folder / SCORES).exists():
                say(f"The scores of {name} were deleted, so its row is gone.")
                del self.rows[name]
        self.folder.commit(self._record())
        result = self.folder.tidy()
        if not self.options.predictions:
            prune_predictions(self.store, [self.out])
        return result
