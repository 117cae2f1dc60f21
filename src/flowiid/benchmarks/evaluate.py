"""Passes a test set through methods. Samples are read once for all of them, a few at a time."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from flowiid.benchmarks.method import Method, Prediction, Predictor, Query
from flowiid.benchmarks.pictures import write_prediction, write_truth
from flowiid.benchmarks.prepare import prepare
from flowiid.benchmarks.scoring import Score, pairs_of, pool_albedo, score
from flowiid.benchmarks.selection import TestSet, first_views
from flowiid.common.errors import FlowIIDError
from flowiid.common.parallel import core_count
from flowiid.common.progress import progress
from flowiid.data.sample import Frame, Sample
from flowiid.data.sources import read_frame
from flowiid.imaging.color import Image
from flowiid.imaging.io import require_finite

MAX_PICTURED = 60


def describe_failure(error: Exception, when: str) -> str:
    return str(error) if isinstance(error, FlowIIDError) else f"It failed {when} with {type(error).__name__}: {error}"


@dataclass
class Trial:
    """One method's way through a test set."""

    method: Method
    folder: Path  # for its pictures
    scores: list[Score] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    components: set[tuple[bool, ...]] = field(default_factory=set)
    predictor: Predictor | None = None
    failure: str | None = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A method's failure is its own: the others go on."""
        try:
            yield
        except FlowIIDError as error:
            self.failure = str(error)

    def predict(self, query: Query) -> Prediction:
        assert self.predictor is not None
        started = time.perf_counter()
        try:
            prediction = self.predictor(query)
        except Exception as error:  # anybody's code
            raise FlowIIDError(describe_failure(error, f"on {query.key}")) from error
        self.seconds.append(time.perf_counter() - started)
        self.components.add(tuple(layer is not None for layer in prediction))
        if len(self.components) > 1:
            raise FlowIIDError(f"It gave other components for {query.key} than for the samples before.")
        for component, layer in zip(Prediction._fields, prediction, strict=True):
            if layer is not None:
                require_finite(layer, f"The {component} of {query.key}")
        return prediction


def pictured_samples(test_set: TestSet) -> list[str]:
    """The first sample of each scene; of very many scenes, an even spread."""
    firsts = sorted(frame.key for frame in first_views(test_set.frames).values())
    return [
        firsts[index] for index in np.linspace(0, len(firsts) - 1, min(len(firsts), MAX_PICTURED)).round().astype(int)
    ]


class Evaluation:
    def __init__(self, test_set: TestSet, truth_folder: Path, pictured: list[str]) -> None:
        self.test_set, self.protocol, self.truth_folder, self.pictured = (
            test_set,
            test_set.protocol,
            truth_folder,
            set(pictured),
        )

    def run(self, trials: list[Trial]) -> None:
        for trial in trials:
            try:
                trial.predictor = trial.method.load()
            except Exception as error:  # anybody's code
                trial.failure = describe_failure(error, "while loading")
        frames, workers = self.test_set.frames, core_count()
        with ThreadPoolExecutor(workers) as pool, progress(f"bench {self.protocol.name}", len(frames)) as advance:
            for chunk in self._chunks(8 * workers):
                if all(trial.failure for trial in trials):
                    return
                samples = list(pool.map(self._load, chunk))
                lights: dict[str, list[Image]] = {}
                for trial in trials:
                    if not trial.failure:
                        with trial.guarded():
                            self._try(trial, samples, lights, pool.map)
                advance(len(chunk))

    def _chunks(self, size: int) -> Iterator[list[Frame]]:
        frames = self.test_set.frames
        if self.protocol.prepare.pooled_albedo:
            return (list(group) for _, group in groupby(sorted(frames, key=lambda f: f.scene), key=lambda f: f.scene))
        return (frames[start : start + size] for start in range(0, len(frames), size))

    def _prepared(self, frame: Frame) -> Sample:
        return prepare(read_frame(self.test_set.source, frame), self.protocol.prepare)

    def _load(self, frame: Frame) -> Sample:
        sample = self._prepared(frame)
        if sample.key in self.pictured:
            write_truth(self.truth_folder, sample)
        return sample

    def _try(
        self, trial: Trial, samples: list[Sample], lights: dict[str, list[Image]], spread: Callable[..., Iterator]
    ) -> None:
        queries = []
        for sample in samples:
            if trial.method.declaration.multi_image and sample.scene not in lights:
                if sample.scene not in self.test_set.lights:
                    raise FlowIIDError(f"It needs several lights of a scene, and {sample.scene} has one.")
                lights[sample.scene] = [
                    light.image for light in spread(self._prepared, self.test_set.lights[sample.scene])
                ]
            queries.append(
                Query(
                    sample.key,
                    sample.image,
                    sample.mask,
                    lights[sample.scene] if trial.method.declaration.multi_image else [],
                )
            )
        # A method that computes has the machine to itself, so that its time means something.
        predictions = list((spread if trial.method.precomputed else map)(trial.predict, queries))
        if self.protocol.prepare.pooled_albedo:
            scene, pooled = pool_albedo(samples, predictions, self.protocol.prepare)
            predictions = [*(Prediction(None, prediction.shading) for prediction in predictions), pooled]
            picture_keys = [*(sample.key for sample in samples), samples[0].key]
            samples = [*samples, scene]
        else:
            picture_keys = [sample.key for sample in samples]
        for scores in spread(partial(self._score, trial.folder), samples, predictions, picture_keys):
            trial.scores += scores

    def _score(self, folder: Path, sample: Sample, prediction: Prediction, picture_key: str) -> list[Score]:
        pairs = pairs_of(sample, prediction, self.protocol.prepare)
        if picture_key in self.pictured:
            write_prediction(folder, picture_key, prediction, pairs)
        return score(sample, prediction, pairs, self.protocol)
