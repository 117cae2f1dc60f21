"""The metrics, as their authors' code defines them. docs/protocols.md gives each in words.

Truth and prediction are H×W×C with the same C, and sums are in float64.
"""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowiid.data.sample import Judgements
from flowiid.imaging.color import Image, Mask, masked
from flowiid.imaging.resize import Size, size_of

Sums = NDArray[np.floating[Any]]  # 3×…: truth², truth·prediction, prediction²


class Pair:
    """A truth and a prediction, with the intermediate results that metrics share."""

    def __init__(self, truth: Image, prediction: Image, mask: Mask) -> None:
        self.truth, self.prediction, self.mask = truth, prediction, mask

    @cached_property
    def planes(self) -> tuple[Image, Image]:
        """Both, C×H×W and zero outside the mask."""
        return _planes(masked(self.truth, self.mask)), _planes(masked(self.prediction, self.mask))

    @cached_property
    def scale(self) -> float:
        """The one factor that fits the prediction best."""
        cross, energy = (np.einsum("chw,chw", image, self.planes[1], dtype=np.float64) for image in self.planes)
        return float(cross / energy) if energy > 0 else 0.0

    @cached_property
    def scaled(self) -> Image:
        return self.planes[1] * self.scale

    @property
    def count(self) -> int:
        return int(self.mask.sum()) * self.truth.shape[2]

    def products(self, rows: slice) -> Sums:
        """Return 3×W×C sums over some rows. A strip stays in the cache, which a whole image's products would not."""
        mask = self.mask[rows]
        truth, prediction = (
            masked(image[rows], mask).reshape(len(mask), -1).astype(np.float64)
            for image in (self.truth, self.prediction)
        )
        ones, sums = np.ones(len(mask)), np.empty((3, truth.shape[1]))
        np.dot(ones, truth * prediction, out=sums[1])  # BLAS sums rows faster than NumPy does
        np.dot(ones, np.square(truth, out=truth), out=sums[0])
        np.dot(ones, np.square(prediction, out=prediction), out=sums[2])
        return sums.reshape(3, *self.truth.shape[1:])


def _planes(image: Image) -> Image:
    return np.ascontiguousarray(image.transpose(2, 0, 1))


def _residual(sums: Sums) -> Sums:
    """Return the squared error that is left after the best scaling."""
    truth, cross, energy = sums
    return np.maximum(truth - np.divide(cross**2, energy, out=np.zeros_like(energy), where=energy > 0), 0)


def _blocks(starts: range, side: int, length: int) -> tuple[NDArray[np.intp], Sums]:
    """Cut an axis at every window's ends. Return the cuts, and which of the blocks between them each window covers."""
    first = np.array(starts)[:, None]
    cuts = np.unique(np.minimum([first, first + side], length))
    return cuts, ((first <= cuts[:-1]) & (cuts[:-1] < first + side)).astype(float)


def _window_sums(row_sums: Callable[[slice], Sums], size: Size, side: int, tops: range, lefts: range) -> Sums:
    """Return K×C×rows×columns sums over windows, which are cut at the edge, from K×W×C sums over rows.

    Each pixel is summed once, into its block, however many windows overlap it.
    """
    (row_cuts, rows), (column_cuts, columns) = _blocks(tops, side, size[0]), _blocks(lefts, side, size[1])
    strips = (row_sums(slice(*ends))[:, : column_cuts[-1]] for ends in pairwise(row_cuts.tolist()))
    blocks = np.array([np.add.reduceat(strip, column_cuts[:-1], axis=1) for strip in strips])
    return rows @ np.ascontiguousarray(blocks.transpose(1, 3, 0, 2)) @ columns.T


def _plain_rows(values: Sums) -> Callable[[slice], Sums]:
    return lambda rows: values[rows].sum(axis=0)[None, :, None]


def _whole_windows(row_sums: Callable[[slice], Sums], size: Size, window: int) -> Sums:
    if min(size) < window:
        raise ValueError(f"it is smaller than the metric's window of {window} pixels")
    tops, lefts = (range(0, length - window + 1, window // 2) for length in size)
    return _window_sums(row_sums, size, window, tops, lefts).sum(axis=1)


def _share(error: float, truth: float) -> float:
    if truth <= 0:
        raise ValueError("its truth is black wherever the metric looks")
    return float(error / truth)


def mse(pair: Pair) -> float:
    return _share(np.square(pair.planes[0] - pair.scaled).sum(dtype=np.float64), pair.count)


def rmse(pair: Pair) -> float:
    return math.sqrt(mse(pair))


def rmse_unscaled(pair: Pair) -> float:
    return math.sqrt(_share(np.square(pair.planes[0] - pair.planes[1]).sum(dtype=np.float64), pair.count))


def grosse_lmse(pair: Pair, window: int = 20) -> float:
    """One factor per window. On RGB with window 16, this is Careaga and Aksoy's."""
    sums = _whole_windows(pair.products, size_of(pair.mask), window)
    return _share(_residual(sums).sum(), sums[0].sum())


def barron_lmse(pair: Pair) -> float:
    height, width = size = size_of(pair.mask)
    tilings = [
        _window_sums(pair.products, size, 20, range(top, height, 20), range(left, width, 20))
        for top in (0, 9)
        for left in (0, 9)
    ]
    sums = np.concatenate([tiling.reshape(*tiling.shape[:2], -1) for tiling in tilings], axis=2)
    return float(np.mean([_share(_residual(channel).sum(), channel[0].sum()) for channel in sums.swapaxes(0, 1)]))


def luo_lmse(pair: Pair) -> float:
    size = size_of(pair.mask)
    side = math.floor(0.1 * max(size) + 0.5)
    step = math.floor(side / 2 + 0.5)
    tops, lefts = (range(0, length - step + 1, step) for length in size)
    sums, valid = (
        _window_sums(rows, size, side, tops, lefts).sum(axis=1)
        for rows in (pair.products, _plain_rows(pair.mask * 1.0))
    )
    return float(np.mean(_residual(sums) / np.maximum(valid[0] * pair.truth.shape[2], 1)))


def _squared_difference(pair: Pair) -> Sums:
    return np.square(pair.truth.astype(np.float64) - pair.prediction).mean(axis=2)


def plain_mse(pair: Pair) -> float:
    return float(_squared_difference(pair).mean())


def plain_lmse(pair: Pair, window: int = 20) -> float:
    return float(_whole_windows(_plain_rows(_squared_difference(pair)), size_of(pair.mask), window).mean() / window**2)


def _ssim(truth: Image, prediction: Image, data_range: float, **options: object) -> float:
    from skimage.metrics import structural_similarity

    return float(structural_similarity(truth, prediction, data_range=data_range, channel_axis=0, **options))


def ssim(pair: Pair, data_range: float = 1.0) -> float:
    return _ssim(pair.planes[0], pair.scaled, data_range)


def plain_ssim(pair: Pair, data_range: float = 1.0) -> float:
    return _ssim(_planes(pair.truth), _planes(pair.prediction), data_range)


def plain_dssim(pair: Pair) -> float:
    return (1 - plain_ssim(pair)) / 2


def dssim(pair: Pair) -> float:
    return (
        1 - _ssim(pair.planes[0], pair.scaled, 1.0, gaussian_weights=True, sigma=1.5, use_sample_covariance=False)
    ) / 2


def whdr(albedo: Image, judgements: Judgements, delta: float = 0.1) -> float:
    """Return the weighted share of people's judgements that the albedo contradicts."""
    extent = np.array(albedo.shape[1::-1])
    pixels = np.minimum((judgements.points * extent).astype(int), extent - 1)
    first, second = np.maximum(albedo[pixels[..., 1], pixels[..., 0]].mean(axis=2, dtype=np.float64), 1e-10).T
    darker = np.select([second / first > 1 + delta, first / second > 1 + delta], [1, 2], 0)
    return float(judgements.weights[darker != judgements.darker].sum() / judgements.weights.sum())
