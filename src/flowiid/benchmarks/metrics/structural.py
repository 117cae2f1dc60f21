"""SSIM (Wang et al. 2004), in the variants that papers report.

With μ, σ² and σ_tp the means, variances and covariance of truth t and prediction p in a window, and R the data's range:

    SSIM = (2 μ_t μ_p + C₁)(2 σ_tp + C₂) / ((μ_t² + μ_p² + C₁)(σ_t² + σ_p² + C₂)),  C₁ = (0.01 R)²,  C₂ = (0.03 R)²

In terms of the sum s = t + p and the difference d = t − p, that is

    SSIM = (1 − 2 μ_d² / (μ_s² + μ_d² + 2 C₁)) (1 − 2 σ_d² / (σ_s² + σ_d² + 2 C₂)),

which takes four filters and not five, and loses little to float32. It is averaged over the channels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import PositiveFloat

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Pair
from flowiid.imaging.color import Image, as_planes

_STRIP_PIXELS = 2**16  # a strip's few arrays then stay in the processor's cache


class _Window(NamedTuple):
    weights: Image  # along one side
    correction: float  # of a variance: n / (n − 1) for that of a sample
    everywhere: bool = False  # also where it does not fit whole, with the image mirrored at its border


_UNIFORM = _Window(np.ones(7, np.float32), 49 / 48)
_GAUSSIAN = _Window(cv2.getGaussianKernel(11, 1.5, cv2.CV_32F)[:, 0], 1)


def _ssim(truth: Image, prediction: Image, data_range: float, window: _Window) -> float:
    """Take C×H×W planes."""
    reach, (channels, height, width) = len(window.weights) // 2, truth.shape
    if min(height, width) <= 2 * reach:
        raise ValueError(f"it is smaller than the metric's window of {2 * reach + 1} pixels")
    border = 0 if window.everywhere else reach
    total = 0.0
    for t, p in zip(truth, prediction, strict=True):
        for rows, inner in _strips(height, width, reach, border):
            values = _ssim_map(t[rows], p[rows], data_range, window)
            total += cv2.sumElems(values[inner, border : width - border])[0]
    return total / (channels * (height - 2 * border) * (width - 2 * border))


def _strips(height: int, width: int, reach: int, border: int) -> Iterator[tuple[slice, slice]]:
    """Yield the rows to filter, and which of those count. The others are only there for their neighbours."""
    step = max(_STRIP_PIXELS // width, 24 * reach)
    for top in range(border, height - border, step):
        first, bottom = max(top - reach, 0), min(top + step, height - border)
        yield slice(first, bottom + reach), slice(top - first, bottom - first)


def _ssim_map(t: Image, p: Image, data_range: float, window: _Window) -> Image:
    # Weights that are rounded to float32 do not quite add up to 1, which would bias every variance. So nothing is
    # divided by their total: the moments and the constants all carry its square.
    total = float(window.weights.sum(dtype=np.float64)) ** 2

    def moments(values: Image) -> tuple[Image, Image]:
        """Return the squared mean and the variance."""
        mean = cv2.sepFilter2D(values, -1, window.weights, window.weights)
        squares = cv2.sepFilter2D(np.square(values, out=values), -1, window.weights, window.weights)
        return np.square(mean, out=mean), cv2.addWeighted(squares, total, mean, -1, 0, dst=squares)

    def likeness(of_sum: Image, of_difference: Image, constant: float) -> Image:
        """Return half of one factor of the formula."""
        whole = cv2.addWeighted(of_sum, 1, of_difference, 1, 2 * constant * total**2, dst=of_sum)
        return np.subtract(0.5, np.divide(of_difference, whole, out=whole), out=whole)

    (mean_s, variance_s), (mean_d, variance_d) = moments(t + p), moments(t - p)
    luminance = likeness(mean_s, mean_d, (0.01 * data_range) ** 2)
    structure = likeness(variance_s, variance_d, (0.03 * data_range) ** 2 / window.correction)
    return cv2.multiply(luminance, structure, dst=luminance, scale=4)


@metric(higher_is_better=True, scores_scale=False)
def ssim(pair: Pair, data_range: PositiveFloat = 1.0) -> float:
    """SSIM(t, αp) in whole 7×7 windows, with sample variances. Both are 0 outside the mask, and α = Σpt / Σp²."""
    return _ssim(pair.truth_planes, pair.scaled_planes, data_range, _UNIFORM)


@metric(higher_is_better=False, scores_scale=False)
def dssim(pair: Pair) -> float:
    """(1 − SSIM(t, αp)) / 2 in whole Gaussian windows of sigma 1.5. Both are 0 outside the mask, and α = Σpt / Σp²."""
    return (1 - _ssim(pair.truth_planes, pair.scaled_planes, 1.0, _GAUSSIAN)) / 2


@metric(higher_is_better=True, scores_scale=True)
def marigold_ssim(pair: Pair) -> float:
    """SSIM(t, p) in a Gaussian window of sigma 1.5 around every pixel. Both are 0 outside the mask."""
    return _ssim(pair.truth_planes, pair.prediction_planes, 1.0, _GAUSSIAN._replace(everywhere=True))


@metric(higher_is_better=True, scores_scale=True)
def plain_ssim(pair: Pair, data_range: PositiveFloat = 1.0) -> float:
    """SSIM(t, p) in whole 7×7 windows, with sample variances and no mask."""
    return _ssim(as_planes(pair.truth), as_planes(pair.prediction), data_range, _UNIFORM)


@metric(higher_is_better=False, scores_scale=True)
def plain_dssim(pair: Pair) -> float:
    """(1 − SSIM(t, p)) / 2 in whole 7×7 windows, with sample variances and no mask."""
    return (1 - plain_ssim(pair)) / 2
