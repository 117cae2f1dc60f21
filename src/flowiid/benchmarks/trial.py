"""One method's way through a test set: a few samples are predicted, then scored, until all are.

Each sample's scores go to a journal at once, so a killed run goes on from its last sample.
"""

import json
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from flowiid.benchmarks.calibration import probe_figures, truth_sums
from flowiid.benchmarks.diagnosis import Findings, advice, examine, verdict
from flowiid.benchmarks.inputs import Inputs
from flowiid.benchmarks.kept import KeptPredictions, Origin
from flowiid.benchmarks.levelling import levelled
from flowiid.benchmarks.methods import Method, Predictor, Reader
from flowiid.benchmarks.pictures import write_prediction, write_truth
from flowiid.benchmarks.predict import MethodFailure, Predicting
from flowiid.benchmarks.reading import Pace, bytes_of, one_thread_each, sample_bytes
from flowiid.benchmarks.results import CALIBRATION, REMARKS, SCORE_COLUMNS, SCORES, TIMING
from flowiid.benchmarks.score import Score, pairs_of, pool_albedo, score, score_lights
from flowiid.benchmarks.selection import TestSet
from flowiid.benchmarks.statistics import summarise
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import write_atomic, write_json
from flowiid.common.memory import reuse_freed_images
from flowiid.common.parallel import thread_count
from flowiid.common.progress import progress, say
from flowiid.data.sample import Components, Frame, Sample, view_of
from flowiid.imaging.io import require_finite
from flowiid.imaging.resize import size_of

KEEP_UP_TO_BYTES = 2 * 10**9  # of one method's predictions
_EXAMINED = 12  # samples, evenly spread, that are checked against their inputs before any other is predicted
_MAX_SHAPES = 64  # and then one more for each new pair of an input's size and its prediction's
_JOURNAL = "journal.jsonl"
Unit = list[Frame]  # what is scored together: one sample, or a view under all its lights
Entry = dict[str, Any]  # a unit's line in the journal


@dataclass(frozen=True)
class Outputs:
    """Where a trial writes."""

    folder: Path  # for its scores and pictures
    kept: KeptPredictions
    keep: bool | None  # None: predictions stay unless they are too large
    pictured: Collection[str]
    truth_folder: Path
    run_folder: Path  # for a program's inputs and outputs


class Trial:
    def __init__(self, name: str, method: Method, test_set: TestSet, outputs: Outputs, absent: Collection[str]) -> None:
        """`absent` names the metrics that cannot be computed here."""
        self.name, self.method, self.test_set, self.outputs = name, method, test_set, outputs
        self.protocol, self.declaration, self.kept = test_set.protocol.without(absent), method.declaration, outputs.kept

        self.predicting = (
            Predicting(self._start, self.declaration.multi_image, test_set, self.kept) if method.computes else None
        )
        self.levelling = self.declaration.free_scale and self.protocol.levels
        self.units = self._units()
        self.examined = {unit[0].key for unit in self.units[:: max(1, len(self.units) // _EXAMINED)][:_EXAMINED]}
        self.entries = self._read_journal()
        self.pace, self.keep, self.bytes = Pace(), outputs.keep, sum(entry["bytes"] for entry in self.entries.values())
        self.shapes: set[object] = set()

    def run(self) -> None:
        """Write the method's scores, or raise `MethodFailure`."""
        reuse_freed_images()
        if 0 < len(self.entries) < len(self.units):
            say(f"{self.name} goes on after {len(self.entries)} of {len(self.units)}.")
        try:
            read = self.method.open(self.test_set) if self.method.open else self._take
        except FlowIIDError as error:
            raise MethodFailure(str(error)) from error
        with (
            ThreadPoolExecutor(thread_count()) as pool,
            progress(f"{self.protocol.name}, {self.name}", len(self.units), len(self.entries)) as advance,
            (self.outputs.folder / _JOURNAL).open("a", buffering=1) as journal,
        ):
            for examined in (True, False):
                keys = (self.examined if examined else {unit[0].key for unit in self.units}) - self.entries.keys()
                for entry in self._pass_through([unit for unit in self.units if unit[0].key in keys], read, pool):
                    self._accept(entry)
                    journal.write(f"\n{json.dumps(entry)}\n")  # a line that a kill cut short then stays by itself
                    advance()
                self._require_expected_form()
        self._finish([self.entries[unit[0].key] for unit in self.units])

    def _start(self) -> Predictor:
        return self.method.start(Inputs.of(self.test_set), self.outputs.run_folder)

    def _take(self, key: str, _size: object) -> Components:
        assert self.predicting is not None
        return self.predicting.take(key)

    def _units(self) -> list[Unit]:
        frames = self.test_set.frames
        if not (self.protocol.prepare.pooled_albedo or self.protocol.compares_lights):
            return [[frame] for frame in frames]
        views: dict[str, Unit] = defaultdict(list)
        for frame in frames:
            views[frame.view or frame.key].append(frame)
        return list(views.values())

    def _read_journal(self) -> dict[str, Entry]:
        self.outputs.folder.mkdir(parents=True, exist_ok=True)
        path, entries = self.outputs.folder / _JOURNAL, {}
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError):  # its unit is scored again
                entry = json.loads(line)
                entries[entry["key"]] = entry
        return entries

    def _pass_through(self, units: Sequence[Unit], read: Reader, pool: ThreadPoolExecutor) -> Iterator[Entry]:
        def load(unit: Unit) -> list[Sample]:
            return [self.test_set.read(frame) for frame in unit]

        if not self.predicting:
            with one_thread_each():
                yield from self.pace.map(pool, lambda unit: self._score_unit(load(unit), [], read), units)
            return
        for chunk in self.pace.chunks(units):
            loaded = list(pool.map(load, chunk))
            # A method that computes has the machine to itself, so that its time means something.
            made = iter(self.predicting([sample for samples in loaded for sample in samples]))
            origins = [list(islice(made, len(samples))) for samples in loaded]
            with one_thread_each():
                scored = list(pool.map(partial(self._score_unit, read=read), loaded, origins))
            yield from scored
            del loaded
            self._limit_disk(self.predicting)

    def _score_unit(self, samples: list[Sample], origins: list[Origin], read: Reader) -> Entry:
        try:
            predictions = [self._finite(read(sample.key, size_of(sample.image)), sample) for sample in samples]
            size = sum(bytes_of(prediction.values()) for prediction in predictions)
            self.pace.saw(size + sum(map(sample_bytes, samples)))
            findings = self._examine(samples[0], predictions[0])
            scores, unfair = self._score_together(samples, predictions)
        except FlowIIDError as error:
            raise MethodFailure(str(error)) from error
        return {
            "key": samples[0].key,
            "components": sorted({component for prediction in predictions for component in prediction}),
            "bytes": size,
            "sizes": [size_of(layer) for layer in (samples[0].image, *predictions[0].values())],
            "findings": findings,
            "truth": truth_sums(samples[0]),
            "scores": scores,
            "origins": origins,
            "unfair": unfair,
            "omitted": [sample.omitted for sample in samples if sample.omitted],
        }

    def _finite(self, prediction: Components, sample: Sample) -> Components:
        try:
            for component, layer in prediction.items():
                require_finite(layer, f"The {component} of {sample.key}")
        except FlowIIDError:
            self.kept.drop(sample.key)  # the next run tries again
            raise
        return prediction

    def _examine(self, sample: Sample, prediction: Components) -> Findings:
        shapes = frozenset(size_of(layer) for layer in (sample.image, *prediction.values()))
        new_shape = len(shapes) > 1 and shapes not in self.shapes and len(self.shapes) < _MAX_SHAPES
        if "as-is" in self.declaration.form or not (new_shape or sample.key in self.examined):
            return {}
        self.shapes.add(shapes)
        return examine(sample, prediction, self.protocol.scores_scale and not self.declaration.free_scale)

    def _score_together(self, samples: list[Sample], predictions: list[Components]) -> tuple[list[Score], str | None]:
        view = view_of(samples[0].key) or samples[0].key
        for sample in samples:
            if sample.key in self.outputs.pictured:
                write_truth(self.outputs.truth_folder, sample)
        if self.levelling:
            predictions = [levelled(given, s.image, s.mask) for s, given in zip(samples, predictions, strict=True)]
        jobs = [(sample, prediction, sample.key) for sample, prediction in zip(samples, predictions, strict=True)]
        if self.protocol.prepare.pooled_albedo:
            scene, pooled = pool_albedo(view, samples, predictions, self.protocol.prepare)
            jobs = [(sample, {c: x for c, x in given.items() if c != "albedo"}, key) for sample, given, key in jobs]
            jobs.append((scene, pooled, samples[0].key))
        scores, unfair = (
            score_lights(view, samples, predictions, self.protocol) if self.protocol.compares_lights else ([], None)
        )
        for sample, prediction, picture_key in jobs:
            pairs = pairs_of(sample, prediction, self.protocol.prepare)
            if picture_key in self.outputs.pictured:
                write_prediction(self.outputs.folder, picture_key, prediction, pairs)
            scores += score(sample, prediction, pairs, self.protocol)
        return scores, unfair

    def _accept(self, entry: Entry) -> None:
        if entry["components"] != next(iter(self.entries.values()), entry)["components"]:
            raise MethodFailure(f"It gave other components for {entry['key']} than for the samples before.")
        self.entries[entry["key"]] = entry
        self.bytes += entry["bytes"]

    def _require_expected_form(self) -> None:
        if found := verdict((key, entry["findings"]) for key, entry in self.entries.items()):
            form, key = found
            size, *given = (f"{width}×{height}" for height, width in self.entries[key]["sizes"])
            other = next((text for text in given if text != size), None)
            sizes = f" is {other}, and its input {size}" if other else " does not fit its input"
            raise MethodFailure(f"Its prediction for {key}{sizes}: {advice(form, self.declaration.form)}")

    def _limit_disk(self, predicting: Predicting) -> None:
        if self.keep is None and (expected := self.bytes / len(self.entries) * len(self.units)) > KEEP_UP_TO_BYTES:
            self.keep = False
            say(f"{self.name}'s predictions would take {expected / 1e9:.1f} GB, so only --keep-predictions keeps them.")
        while self.keep is False and predicting.made:
            self.kept.drop(predicting.made.pop())

    def _finish(self, entries: list[Entry]) -> None:
        folder, scores = self.outputs.folder, [tuple(row) for entry in entries for row in entry["scores"]]
        if not scores:
            raise MethodFailure(f"It gives no component that {self.protocol.name} scores.")
        table = pd.DataFrame(scores, columns=SCORE_COLUMNS)
        if "residual" in entries[0]["components"] and "residual" not in set(table["component"]):
            say(f"{self.name} also gives a residual, which {self.protocol.name} does not score.")
        summary = summarise(table, self.protocol.average, self.protocol.samples.folds)
        unfair = [entry["unfair"] for entry in entries if entry["unfair"]]
        remarks = {
            "unfair": unfair[0] if 2 * len(unfair) >= len(entries) else None,  # one plain view may be an accident
            "omitted": [reason for entry in entries for reason in entry["omitted"]],
        }
        write_json(folder / REMARKS, remarks)
        write_atomic(folder / SCORES, json.dumps({"scores": scores, "summary": summary.to_numpy().tolist()}))
        truth = pd.DataFrame(entry["truth"] for entry in entries).mean().to_dict()
        shadings = {"true shadings": sum("shading" in frame.files for frame in self.test_set.frames)}
        write_json(folder / CALIBRATION, probe_figures(self.protocol) | truth | shadings)
        if origins := [Origin(*origin) for entry in entries for origin in entry["origins"]]:
            seconds = statistics.median(origin.seconds for origin in origins)
            write_json(folder / TIMING, {"seconds": seconds, "hardware": origins[-1].hardware})
        (folder / _JOURNAL).unlink()
