"""Squared errors over a whole image. t is the truth, p the prediction, and α the one factor that fits p to t best."""

import math

import numpy as np

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Pair, share
from flowiid.imaging.color import Image


def _mean_squared_error(pair: Pair, planes: Image) -> float:
    values = int(pair.mask.sum()) * pair.truth.shape[2]
    return share(np.square(pair.truth_planes - planes).sum(dtype=np.float64), values)


def squared_difference(pair: Pair) -> Image:
    """Return H×W means over the channels, without mask or scaling."""
    return np.square(pair.truth.astype(np.float64) - pair.prediction).mean(axis=2)


@metric(higher_is_better=False, scores_scale=False)
def mse(pair: Pair) -> float:
    """The mean of (t − αp)² over masked pixels and channels, where α = Σpt / Σp²."""
    return _mean_squared_error(pair, pair.scaled_planes)


@metric(higher_is_better=False, scores_scale=False)
def rmse(pair: Pair) -> float:
    """The root of the mean of (t − αp)² over masked pixels and channels, where α = Σpt / Σp²."""
    return math.sqrt(mse(pair))


@metric(higher_is_better=False, scores_scale=True)
def rmse_unscaled(pair: Pair) -> float:
    """The root of the mean of (t − p)² over masked pixels and channels."""
    return math.sqrt(_mean_squared_error(pair, pair.prediction_planes))


@metric(higher_is_better=False, scores_scale=True)
def plain_mse(pair: Pair) -> float:
    """The mean of (t − p)² over all pixels and channels, with no mask."""
    return float(squared_difference(pair).mean())
