"""What a metric is given."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from flowiid.common.errors import FlowIIDError
from flowiid.data.sample import Judgements, Patches
from flowiid.imaging.color import Image, Mask, as_planes, masked
from flowiid.imaging.resize import Size


class Pair:
    """One component's `truth` and `prediction`, both linear H×W×C with the same C, and the H×W `mask` to score in.

    Metrics share it, and so what it has worked out. They must not change its arrays.
    """

    def __init__(self, truth: Image, prediction: Image, mask: Mask) -> None:
        self.truth, self.prediction, self.mask = truth, prediction, mask
        self.known: dict[object, Any] = {}  # what several metrics need

    @cached_property
    def truth_planes(self) -> Image:
        """C×H×W, and zero outside the mask."""
        return as_planes(masked(self.truth, self.mask))

    @cached_property
    def prediction_planes(self) -> Image:
        return as_planes(masked(self.prediction, self.mask))

    @cached_property
    def scale(self) -> float:
        """The one factor that fits the prediction p best to the truth t inside the mask: Σpt / Σp², or 0 if p is."""
        cross, energy = (dot(planes, self.prediction_planes) for planes in (self.truth_planes, self.prediction_planes))
        return float(cross / energy) if energy > 0 else 0.0

    @cached_property
    def scaled_planes(self) -> Image:
        return self.prediction_planes * self.scale


class Judged(NamedTuple):
    """A predicted albedo at its own size, and people's judgements of its photograph."""

    albedo: Image
    judgements: Judgements
    size: Size | None = None  # the photograph's, if it is known


class Measured(NamedTuple):
    """A predicted albedo at its own size, and the regions of its photograph whose albedo was measured."""

    albedo: Image
    patches: Patches


class Relit(NamedTuple):
    """The albedos that were predicted for one view under each of its lights."""

    albedos: Sequence[Image]
    mask: Mask


class Meaningless(FlowIIDError):
    """The figure would be perfect for a reason that is no merit. It counts as 0, and the method gets no rank."""


def dot(first: Image, second: Image) -> float:
    """Return the sum of products. Each row is summed as it is, and the rows in float64."""
    return float(np.vecdot(first, second).sum(dtype=np.float64))


def share(error: float, whole: float) -> float:
    if whole <= 0:
        raise ValueError("its truth is black wherever the metric looks")
    return float(error / whole)
