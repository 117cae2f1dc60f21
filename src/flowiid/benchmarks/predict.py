"""The first step of a benchmark: runs one method on the samples whose predictions are not yet kept."""

import hashlib
import platform
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from flowiid.benchmarks.kept import KeptPredictions, Origin
from flowiid.benchmarks.methods import Finished, Predictor, Query
from flowiid.benchmarks.reading import map_samples
from flowiid.benchmarks.selection import TestSet
from flowiid.common.errors import FlowIIDError, describe_failure
from flowiid.common.parallel import core_count
from flowiid.data.sample import Components, Sample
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
        self._scene_lights: tuple[str | None, list[Image]] = None, []

    def __call__(self, sample: Sample) -> Origin:
        query = Query(sample.key, sample.image, sample.mask, self._lights(sample.scene) if self.multi_image else [])
        seen = _hash_of(query)
        if (origin := self.kept.origin(sample.key)) and origin.seen == seen:
            return origin
        when = "while loading"
        try:
            self._predictor = self._predictor or self.load()
            when, started = f"on {sample.key}", time.perf_counter()
            prediction = self._predictor(query)
        except Exception as error:  # anybody's code
            raise MethodFailure(describe_failure(error, when)) from error
        seconds = self._predictor.seconds if isinstance(self._predictor, Finished) else time.perf_counter() - started
        origin = Origin(seen, seconds, hardware())
        self.kept.write(sample.key, prediction, origin)
        self.made.add(sample.key)
        self._fresh[sample.key] = prediction
        return origin

    def take(self, key: str) -> Components:
        """Return a kept prediction. One that was just made is still at hand, and is the same to the bit."""
        return self._fresh.pop(key, None) or self.kept.read(key)

    def _lights(self, scene: str) -> list[Image]:
        if scene not in self.test_set.lights:
            raise MethodFailure(f"It needs several lights of a scene, and {scene} has one.")
        if self._scene_lights[0] != scene:
            lights = map_samples(self.test_set.read, lambda light: light.image, self.test_set.lights[scene])
            self._scene_lights = scene, list(lights)
        return self._scene_lights[1]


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
