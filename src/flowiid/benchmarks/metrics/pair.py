"""What a metric is given."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from flowiid.data.sample import Judgements
from flowiid.imaging.color import Image, Mask, as_planes, masked


class Pair:
    """One component's `truth` and `prediction`, both linear H×W×C with the same C, and the H×W `mask` to score in.

    Metrics share it, and so what it has worked out. They must not change its arrays.
    """

    def __init__(self, truth: Image, prediction: Image, mask: Mask) -> None:
        self.truth, self.prediction, self.mask = truth, prediction, mask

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
        cross, energy = (
            np.einsum("chw,chw", planes, self.prediction_planes, dtype=np.float64)
            for planes in (self.truth_planes, self.prediction_planes)
        )
        return float(cross / energy) if energy > 0 else 0.0

    @cached_property
    def scaled_planes(self) -> Image:
        return self.prediction_planes * self.scale


class Judged(NamedTuple):
    """A predicted albedo at the photograph's size, and people's judgements of it."""

    albedo: Image
    judgements: Judgements


def share(error: float, whole: float) -> float:
    if whole <= 0:
        raise ValueError("its truth is black wherever the metric looks")
    return float(error / whole)
