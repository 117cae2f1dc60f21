"""One method's way through a test set: a few samples are predicted, then scored, until all are.

Each sample's scores go to a journal at once, so a killed run goes on from its last sample.
"""

import json
import shutil
import statistics
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from flowiid.benchmarks.kept import KeptPredictions, Origin
from flowiid.benchmarks.methods import Method, Reader
from flowiid.benchmarks.pictures import write_prediction, write_truth
from flowiid.benchmarks.predict import MethodFailure, Predicting
from flowiid.benchmarks.reading import Pace, bytes_of, sample_bytes
from flowiid.benchmarks.results import SCORE_COLUMNS, SCORES, TIMING
from flowiid.benchmarks.score import Score, pairs_of, pool_albedo, score
from flowiid.benchmarks.selection import TestSet
from flowiid.benchmarks.statistics import summarise
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import write_atomic, write_json
from flowiid.common.parallel import thread_count
from flowiid.common.progress import progress, say
from flowiid.data.sample import Components, Frame, Sample
from flowiid.imaging.io import require_finite

KEEP_UP_TO_BYTES = 2 * 10**9  # of one method's predictions
_JOURNAL = "journal.jsonl"
Unit = list[Frame]  # what is scored together: one sample, or a scene whose albedo is pooled
Entry = dict[str, Any]  # a unit's line in the journal


@dataclass(frozen=True)
class Gallery:
    """The samples that get pictures, and where those of their truth go."""

    keys: Collection[str]
    truth_folder: Path


class Trial:
    def __init__(
        self,
        name: str,
        method: Method,
        test_set: TestSet,
        folder: Path,
        kept: KeptPredictions,
        keep: bool | None,
        gallery: Gallery,
    ) -> None:
        """`folder` takes its scores and pictures. With `keep` None, predictions stay unless they are too large."""
        self.name, self.method, self.test_set, self.folder = name, method, test_set, folder
        self.protocol, self.kept, self.keep, self.gallery = test_set.protocol, kept, keep, gallery
        self.unwanted = keep is False
        self.pace, self._bytes, self._scored = Pace(), 0, 0
        self.predicting = method.load and Predicting(method.load, method.declaration.multi_image, test_set, kept)

    def run(self) -> None:
        """Write the method's scores, or raise `MethodFailure`."""
        units, entries = self._units(), self._read_journal()
        todo = [unit for unit in units if unit[0].key not in entries]
        if entries and todo:
            say(f"{self.name} goes on after {len(entries)} of {len(units)}.")
        try:
            read = self.method.open(self.test_set) if self.method.open else self.kept.read
        except FlowIIDError as error:
            raise MethodFailure(str(error)) from error
        with (
            ThreadPoolExecutor(thread_count()) as pool,
            progress(f"{self.protocol.name}, {self.name}", len(units), len(entries)) as advance,
            (self.folder / _JOURNAL).open("a", buffering=1) as journal,
        ):
            for chunk in self.pace.chunks(todo):
                scored = self._pass_through(chunk, read, pool)
                for entry in scored:
                    if entry["components"] != next(iter(entries.values()), entry)["components"]:
                        raise MethodFailure(f"It gave other components for {entry['key']} than for the samples before.")
                    entries[entry["key"]] = entry
                    journal.write("\n" + json.dumps(entry))  # a line that a kill cut short then stays by itself
                    advance()
                self._limit_disk(scored, len(units))
        if self.unwanted:  # also those that a killed or an earlier run left
            shutil.rmtree(self.kept.folder, ignore_errors=True)
        self._finish([entries[unit[0].key] for unit in units])

    def _units(self) -> list[Unit]:
        frames = self.test_set.frames
        if not self.protocol.prepare.pooled_albedo:
            return [[frame] for frame in frames]
        return [list(group) for _, group in groupby(sorted(frames, key=lambda f: f.scene), key=lambda f: f.scene)]

    def _read_journal(self) -> dict[str, Entry]:
        self.folder.mkdir(parents=True, exist_ok=True)
        path, entries = self.folder / _JOURNAL, {}
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError):  # its unit is scored again
                entry = json.loads(line)
                entries[entry["key"]] = entry
        return entries

    def _pass_through(self, units: Sequence[Unit], read: Reader, pool: ThreadPoolExecutor) -> list[Entry]:
        loaded = list(pool.map(lambda unit: [self.test_set.read(frame) for frame in unit], units))
        # A method that computes has the machine to itself, so that its time means something.
        origins = [list(map(self.predicting, samples)) if self.predicting else [] for samples in loaded]
        return list(pool.map(lambda samples, made: self._score_unit(samples, made, read), loaded, origins))

    def _score_unit(self, samples: list[Sample], origins: list[Origin], read: Reader) -> Entry:
        try:
            predictions = [self._checked(read(sample.key), sample) for sample in samples]
            size = sum(bytes_of(prediction.values()) for prediction in predictions)
            self.pace.saw(size + sum(map(sample_bytes, samples)))
            scores = self._score_together(samples, predictions)
        except FlowIIDError as error:
            raise MethodFailure(str(error)) from error
        components = sorted({component for prediction in predictions for component in prediction})
        return {"key": samples[0].key, "components": components, "bytes": size, "origins": origins, "scores": scores}

    def _checked(self, prediction: Components, sample: Sample) -> Components:
        try:
            for component, layer in prediction.items():
                require_finite(layer, f"The {component} of {sample.key}")
        except FlowIIDError:
            self.kept.drop(sample.key)  # the next run tries again
            raise
        return prediction

    def _score_together(self, samples: list[Sample], predictions: list[Components]) -> list[Score]:
        for sample in samples:
            if sample.key in self.gallery.keys:
                write_truth(self.gallery.truth_folder, sample)
        jobs = [(sample, prediction, sample.key) for sample, prediction in zip(samples, predictions, strict=True)]
        if self.protocol.prepare.pooled_albedo:
            scene, pooled = pool_albedo(samples, predictions, self.protocol.prepare)
            jobs = [(sample, {c: x for c, x in given.items() if c != "albedo"}, key) for sample, given, key in jobs]
            jobs.append((scene, pooled, samples[0].key))
        scores = []
        for sample, prediction, picture_key in jobs:
            pairs = pairs_of(sample, prediction, self.protocol.prepare)
            if picture_key in self.gallery.keys:
                write_prediction(self.folder, picture_key, prediction, pairs)
            scores += score(sample, prediction, pairs, self.protocol)
        return scores

    def _limit_disk(self, scored: list[Entry], total: int) -> None:
        if not self.predicting:
            return
        self._bytes += sum(entry["bytes"] for entry in scored)
        self._scored += len(scored)
        if self.keep is None and (expected := self._bytes / self._scored * total) > KEEP_UP_TO_BYTES:
            self.keep = False
            say(f"{self.name}'s predictions would take {expected / 1e9:.1f} GB, so only --keep-predictions keeps them.")
        while self.keep is False and self.predicting.made:
            self.kept.drop(self.predicting.made.pop())

    def _finish(self, entries: list[Entry]) -> None:
        scores = [tuple(row) for entry in entries for row in entry["scores"]]
        if not scores:
            raise MethodFailure(f"It gives no component that {self.protocol.name} scores.")
        table = pd.DataFrame(scores, columns=SCORE_COLUMNS)
        scored = {*table["component"], *(("albedo", "shading") if "both" in set(table["component"]) else ())}
        for component in sorted(set(entries[0]["components"]) - scored):
            say(f"{self.name} also gives a {component}, which {self.protocol.name} does not score.")
        summary = summarise(table, self.protocol.average)
        write_atomic(self.folder / SCORES, json.dumps({"scores": scores, "summary": summary.to_numpy().tolist()}))
        if origins := [Origin(*origin) for entry in entries for origin in entry["origins"]]:
            seconds = statistics.median(origin.seconds for origin in origins)
            write_json(self.folder / TIMING, {"seconds": seconds, "hardware": origins[-1].hardware})
        (self.folder / _JOURNAL).unlink()
