"""Sums over overlapping windows, without a loop over the windows.

Scaling a window's prediction p to its truth t by the best factor leaves the error Σt² − (Σpt)² / Σp². So every LMSE
needs only three sums for each window. To get them, the image is cut at every window's edges into blocks:

    windows   |-------|           each window is a run of whole blocks,
                  |-------|       so each pixel is summed once, into its block,
    blocks    |---|---|---|       and a window's sum is that of its blocks.
"""

import math
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowiid.benchmarks.metrics.pair import Pair
from flowiid.imaging.color import Image, masked
from flowiid.imaging.resize import Size, size_of

Sums = NDArray[np.float64]
_BAND_ROWS = 32  # their products stay in the cache, which a whole image's would not


class Windows(NamedTuple):
    """A grid of square windows. Those that pass the image's far edges are cut there."""

    side: int
    tops: range
    lefts: range


class Moments(NamedTuple):
    """Three sums, each for every channel and window."""

    truth: Sums  # Σt²
    cross: Sums  # Σpt
    prediction: Sums  # Σp²

    def over_channels(self) -> "Moments":
        """Join the channels, so that they share one factor in each window."""
        return Moments(*(sums.sum(axis=0) for sums in self))

    def scaled_error(self) -> Sums:
        """Return the squared error that the best factor leaves. Where p is all zero, that is Σt²."""
        explained = np.divide(self.cross**2, self.prediction, out=np.zeros_like(self.cross), where=self.prediction > 0)
        return np.maximum(self.truth - explained, 0)  # rounding can take a perfect window below zero


def tenth_of_long_side(size: Size) -> tuple[int, int]:
    """Return the side of such a window, and a step of half that. Halves round up, as in MATLAB."""
    side = math.floor(0.1 * max(size) + 0.5)
    return side, math.floor(side / 2 + 0.5)


def moments(pair: Pair, windows: Windows) -> Moments:
    """Return C×windows sums over the masked pixels."""

    def products(rows: slice) -> Sums:
        t, p = (masked(layer[rows], pair.mask[rows]).astype(np.float64) for layer in (pair.truth, pair.prediction))
        terms = np.empty((3, *t.shape))
        for term, factors in zip(terms, ((t, t), (p, t), (p, p)), strict=True):
            np.multiply(*factors, out=term)
        return terms

    return Moments(*_window_sums(products, size_of(pair.mask), windows))


def totals(values: Image, windows: Windows) -> Sums:
    """Return the sum of H×W values in each window."""
    return _window_sums(lambda rows: values[None, rows, :, None], size_of(values), windows)[0, 0]


def _window_sums(quantities: Callable[[slice], Image], size: Size, windows: Windows) -> Sums:
    """Return K×C×windows sums of K quantities. `quantities` gives them for some rows, as K×rows×W×C."""
    row_cuts, rows_covered = _blocks(windows.tops, windows.side, size[0])
    column_cuts, columns_covered = _blocks(windows.lefts, windows.side, size[1])
    bands = []
    for height, tops in _bands(row_cuts):
        band = quantities(slice(tops[0], tops[-1] + height))[:, :, : column_cuts[-1]]
        strips = band.reshape(len(band), len(tops), height, *band.shape[2:]).sum(axis=2)
        bands.append(np.add.reduceat(strips, column_cuts[:-1], axis=2))
    blocks = np.concatenate(bands, axis=1)  # K × rows × columns × C
    grid = rows_covered @ np.ascontiguousarray(blocks.transpose(0, 3, 1, 2)) @ columns_covered.T
    return grid.reshape(*grid.shape[:2], -1)


def _bands(cuts: list[int]) -> Iterator[tuple[int, list[int]]]:
    """Yield a few neighbouring rows of blocks at a time, all of one height: that height, and their tops."""
    for height, spans in groupby(pairwise(cuts), lambda span: span[1] - span[0]):
        tops, count = [top for top, _ in spans], max(_BAND_ROWS // height, 1)
        yield from ((height, tops[start : start + count]) for start in range(0, len(tops), count))


def _blocks(starts: range, side: int, length: int) -> tuple[list[int], Sums]:
    """Cut an axis at every window's ends. Return the cuts, and a windows × blocks matrix of which covers which."""
    first = np.array(starts)[:, None]
    cuts = np.unique(np.minimum([first, first + side], length))
    block_starts = cuts[:-1]
    return cuts.tolist(), ((first <= block_starts) & (block_starts < first + side)).astype(float)
