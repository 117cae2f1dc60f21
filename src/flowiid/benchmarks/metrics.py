"""The metrics, as their authors' code defines them. docs/protocols.md gives each in words.

Truth and prediction are H×W×C with the same C, and sums are in float64.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowiid.data.sample import Judgements
from flowiid.imaging.color import Image, Mask

Sums = NDArray[np.floating[Any]]  # 3×…: truth², truth·prediction, prediction²


class Pair:
    """A truth and a prediction, with the intermediate results that metrics share."""

    def __init__(self, truth: Image, prediction: Image, mask: Mask) -> None:
        self.truth, self.prediction, self.mask = truth, prediction, mask

    @cached_property
    def masked(self) -> tuple[Image, Image]:
        """Both, C×H×W and zero outside the mask."""
        truth, prediction = (
            np.multiply(image.transpose(2, 0, 1), self.mask, dtype=np.float64, order="C")
            for image in (self.truth, self.prediction)
        )
        return truth, prediction

    @cached_property
    def products(self) -> Sums:
        """3×H×W, summed over the channels."""
        truth, prediction = self.masked
        sums = np.empty((3, *self.mask.shape))
        for plane, (a, b) in zip(sums, ((truth, truth), (truth, prediction), (prediction, prediction)), strict=True):
            np.einsum("chw,chw->hw", a, b, out=plane)
        return sums

    @cached_property
    def scale(self) -> float:
        """The one factor that fits the prediction best."""
        _, cross, energy = self.products.sum(axis=(1, 2))
        return cross / energy if energy > 0 else 0.0

    @cached_property
    def scaled(self) -> Image:
        return self.masked[1] * self.scale

    @property
    def count(self) -> int:
        return int(self.mask.sum()) * self.truth.shape[2]

    def channel(self, index: int) -> "Pair":
        return Pair(self.truth[..., index, None], self.prediction[..., index, None], self.mask)


def _residual(sums: Sums) -> Sums:
    """Return the squared error that is left after the best scaling."""
    truth, cross, energy = sums
    return np.maximum(truth - np.divide(cross**2, energy, out=np.zeros_like(energy), where=energy > 0), 0)


def _window_sums(values: Sums, side: int, step: int, counts: tuple[int, int]) -> Sums:
    """Sum the last two axes over windows that start every `step` pixels and are cut at the edge.

    Pixels are summed once, between neighbouring window edges, and each window then adds up its few blocks.
    """
    for axis, count in zip((-2, -1), counts, strict=True):
        length, starts = values.shape[axis], step * np.arange(count)
        if side == 2 * step and starts[-1] + side <= length:
            values = values.swapaxes(axis, -2)[..., : step * (count + 1), :]
            blocks = values.reshape(*values.shape[:-2], count + 1, step, -1).sum(axis=-2)
            values = (blocks[..., :-1, :] + blocks[..., 1:, :]).swapaxes(axis, -2)
        else:
            windows = [values.swapaxes(axis, -2)[..., start : start + side, :].sum(axis=-2) for start in starts]
            values = np.stack(windows, axis=-2).swapaxes(axis, -2)
    return values


def _whole_windows(values: Sums, window: int) -> Sums:
    rows, columns = ((length - window) // (window // 2) + 1 for length in values.shape[-2:])
    if min(rows, columns) < 1:
        raise ValueError(f"it is smaller than the metric's window of {window} pixels")
    return _window_sums(values, window, window // 2, (rows, columns))


def _share(error: float, truth: float) -> float:
    if truth <= 0:
        raise ValueError("its truth is black wherever the metric looks")
    return float(error / truth)


def mse(pair: Pair) -> float:
    return _share(np.square(pair.masked[0] - pair.scaled).sum(), pair.count)


def rmse(pair: Pair) -> float:
    return math.sqrt(mse(pair))


def rmse_unscaled(pair: Pair) -> float:
    return math.sqrt(_share(np.square(pair.masked[0] - pair.masked[1]).sum(), pair.count))


def grosse_lmse(pair: Pair, window: int = 20) -> float:
    """One factor per window. On RGB with window 16, this is Careaga and Aksoy's."""
    sums = _whole_windows(pair.products, window)
    return _share(_residual(sums).sum(), sums[0].sum())


def barron_lmse(pair: Pair) -> float:
    def one_channel(products: Sums) -> float:
        tilings = []
        for top, left in ((0, 0), (0, 9), (9, 0), (9, 9)):
            shifted = products[:, top:, left:]
            tilings.append(_window_sums(shifted, 20, 20, (-(-shifted.shape[1] // 20), -(-shifted.shape[2] // 20))))
        return _share(sum(_residual(sums).sum() for sums in tilings), sum(sums[0].sum() for sums in tilings))

    return float(np.mean([one_channel(pair.channel(index).products) for index in range(pair.truth.shape[2])]))


def luo_lmse(pair: Pair) -> float:
    side = math.floor(0.1 * max(pair.mask.shape) + 0.5)
    step = math.floor(side / 2 + 0.5)
    counts = pair.mask.shape[0] // step, pair.mask.shape[1] // step
    valid = _window_sums(pair.mask * float(pair.truth.shape[2]), side, step, counts)
    return float(np.mean(_residual(_window_sums(pair.products, side, step, counts)) / np.maximum(valid, 1)))


def _squared_difference(pair: Pair) -> Sums:
    return np.square(pair.truth.astype(np.float64) - pair.prediction).mean(axis=2)


def plain_mse(pair: Pair) -> float:
    return float(_squared_difference(pair).mean())


def plain_lmse(pair: Pair, window: int = 20) -> float:
    return float(_whole_windows(_squared_difference(pair), window).mean() / window**2)


def _ssim(truth: Image, prediction: Image, data_range: float, **options: object) -> float:
    from skimage.metrics import structural_similarity

    return float(structural_similarity(truth, prediction, data_range=data_range, channel_axis=0, **options))


def ssim(pair: Pair, data_range: float = 1.0) -> float:
    return _ssim(pair.masked[0], pair.scaled, data_range)


def plain_ssim(pair: Pair, data_range: float = 1.0) -> float:
    truth, prediction = (
        image.transpose(2, 0, 1).astype(np.float64, order="C") for image in (pair.truth, pair.prediction)
    )
    return _ssim(truth, prediction, data_range)


def plain_dssim(pair: Pair) -> float:
    return (1 - plain_ssim(pair)) / 2


def dssim(pair: Pair) -> float:
    return (
        1 - _ssim(pair.masked[0], pair.scaled, 1.0, gaussian_weights=True, sigma=1.5, use_sample_covariance=False)
    ) / 2


def whdr(albedo: Image, judgements: Judgements, delta: float = 0.1) -> float:
    """Return the weighted share of people's judgements that the albedo contradicts."""
    extent = np.array(albedo.shape[1::-1])
    pixels = np.minimum((judgements.points * extent).astype(int), extent - 1)
    first, second = np.maximum(albedo[pixels[..., 1], pixels[..., 0]].mean(axis=2, dtype=np.float64), 1e-10).T
    darker = np.select([second / first > 1 + delta, first / second > 1 + delta], [1, 2], 0)
    return float(judgements.weights[darker != judgements.darker].sum() / judgements.weights.sum())
