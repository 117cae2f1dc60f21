"""Squared errors over a whole image. t is the truth, p the prediction, and α the one factor that fits p to t best."""

import math

import cv2
import numpy as np

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Pair, share
from flowiid.imaging.color import Image

_LEAST_ERROR = 1e-10  # 100 dB, about what 16 bits resolve. A perfect image would otherwise make an average infinite


def _mean_squared_error(pair: Pair, planes: Image) -> float:
    values, rows = int(np.count_nonzero(pair.mask)) * len(planes), (-1, planes.shape[2])
    return share(cv2.norm(pair.truth_planes.reshape(rows), planes.reshape(rows), cv2.NORM_L2SQR), values)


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


@metric(higher_is_better=True, scores_scale=True)
def psnr(pair: Pair) -> float:
    """Peak signal-to-noise ratio in dB, for values in [0, 1]: −10 log10 of the mean of (t − p)² inside the mask."""
    return -10 * math.log10(max(_mean_squared_error(pair, pair.prediction_planes), _LEAST_ERROR))


@metric(higher_is_better=False, scores_scale=True)
def plain_mse(pair: Pair) -> float:
    """The mean of (t − p)² over all pixels and channels, with no mask."""
    return float(squared_difference(pair).mean())
