"""The first step of a benchmark: runs one method on the samples whose predictions are not yet kept."""

import hashlib
import platform
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from flowiid.benchmarks.kept import KeptPredictions, Origin
from flowiid.benchmarks.methods import Batching, Finished, Predictor, Query
from flowiid.benchmarks.reading import map_samples
from flowiid.benchmarks.selection import TestSet
from flowiid.common.errors import FlowIIDError, describe_failure
from flowiid.common.parallel import core_count
from flowiid.data.sample import Components, Sample, view_of
from flowiid.imaging.color import Image


class MethodFailure(FlowIIDError):
    """A method's failure is its own: the others go on."""


class Predicting:
    """Loads the method when the first prediction is missing, and keeps each one as soon as it is made."""

    def __init__(
        self, load: Callable[[], Predictor], multi_image: bool, test_set: TestSet, kept: KeptPredictions
    ) -> None:
        self.load, self.multi_image, self.test_set, self.kept = load, multi_image, test_set, kept
        self.made: set[str] = set()  # the keys of the predictions that this run wrote
        self._fresh: dict[str, Components] = {}
        self._predictor: Predictor | None = None
        self._view_lights: tuple[str | None, list[Image]] = None, []

    def __call__(self, samples: Sequence[Sample]) -> list[Origin]:
        queries = [Query(s.key, s.image, s.mask, self._lights(s.key) if self.multi_image else []) for s in samples]
        seen = {query.key: _hash_of(query) for query in queries}
        origins = {key: origin for key in seen if (origin := self.kept.origin(key)) and origin.seen == seen[key]}
        if missing := [query for query in queries if query.key not in origins]:
            with _blaming("while loading"):
                predict = self._predictor = self._predictor or self.load()
            with _blaming(f"on {missing[0].key}"):
                shared = predict.prepare(missing) / len(missing) if isinstance(predict, Batching) else 0
        for query in missing:
            with _blaming(f"on {query.key}"):
                started = time.perf_counter()
                prediction = predict(query)
            seconds = predict.seconds if isinstance(predict, Finished) else shared + time.perf_counter() - started
            origins[query.key] = Origin(seen[query.key], seconds, hardware())
            self.kept.write(query.key, prediction, origins[query.key])
            self.made.add(query.key)
            self._fresh[query.key] = prediction
        return [origins[key] for key in seen]

    def take(self, key: str) -> Components:
        """Return a kept prediction. One that was just made is still at hand, and is the same to the bit."""
        return self._fresh.pop(key, None) or self.kept.read(key)

    def _lights(self, key: str) -> list[Image]:
        view = view_of(key) or key
        if view not in self.test_set.lights:
            raise MethodFailure(f"It needs several lights of a scene, and {view} has one.")
        if self._view_lights[0] != view:
            lights = map_samples(self.test_set.read, lambda light: light.image, self.test_set.lights[view])
            self._view_lights = view, list(lights)
        return self._view_lights[1]


@contextmanager
def _blaming(when: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # anybody's code
        raise MethodFailure(describe_failure(error, when)) from error


def _hash_of(query: Query) -> str:
    seen = hashlib.sha256(str(query.image.shape).encode())
    for values in (query.image, query.mask, *query.lights):
        seen.update(np.ascontiguousarray(values).data)
    return seen.hexdigest()[:16]


def hardware() -> str:
    torch = sys.modules.get("torch")
    gpu = f", {torch.cuda.get_device_name()}" if torch and torch.cuda.is_initialized() else ""
    return f"{core_count()} cores of {_processor()}{gpu}"


@cache
def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
