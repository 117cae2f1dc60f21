"""Sums over overlapping windows, without a loop over the windows.

Scaling a window's prediction p to its truth t by the best factor leaves the error Σt² − (Σpt)² / Σp². So every LMSE
needs only three sums for each window. To get them, the image is cut at every window's edges into blocks:

    windows   |-------|           each window is a run of whole blocks,
                  |-------|       so each pixel is summed once, into its block,
    blocks    |---|---|---|       and a window's sum is that of its blocks.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowiid.benchmarks.metrics.pair import Pair
from flowiid.imaging.color import Image, masked
from flowiid.imaging.resize import Size, size_of

Sums = NDArray[np.float64]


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


def moments(pair: Pair, windows: Windows) -> Moments:
    """Return C×windows sums over the masked pixels."""

    def column_sums(rows: slice) -> Sums:
        # One strip of blocks at a time: its products stay in the cache, which a whole image's would not.
        mask = pair.mask[rows]
        t, p = (masked(x[rows], mask).reshape(len(mask), -1).astype(np.float64) for x in (pair.truth, pair.prediction))
        ones, sums = np.ones(len(mask)), np.empty((3, t.shape[1]))
        np.dot(ones, t * p, out=sums[1])  # BLAS sums rows faster than NumPy does
        np.dot(ones, np.square(t, out=t), out=sums[0])
        np.dot(ones, np.square(p, out=p), out=sums[2])
        return sums.reshape(3, *pair.truth.shape[1:])

    return Moments(*_window_sums(column_sums, size_of(pair.mask), windows))


def totals(values: Image, windows: Windows) -> Sums:
    """Return the sum of H×W values in each window."""
    return _window_sums(lambda rows: values[rows].sum(axis=0)[None, :, None], size_of(values), windows)[0, 0]


def _window_sums(column_sums: Callable[[slice], Sums], size: Size, windows: Windows) -> Sums:
    """Return K×C×windows sums of K quantities. `column_sums` sums them down some rows, to K×W×C."""
    row_cuts, rows_covered = _blocks(windows.tops, windows.side, size[0])
    column_cuts, columns_covered = _blocks(windows.lefts, windows.side, size[1])
    strips = (column_sums(slice(top, bottom))[:, : column_cuts[-1]] for top, bottom in pairwise(row_cuts))
    blocks = np.array([np.add.reduceat(strip, column_cuts[:-1], axis=1) for strip in strips])  # rows × K × columns × C
    grid = rows_covered @ np.ascontiguousarray(blocks.transpose(1, 3, 0, 2)) @ columns_covered.T
    return grid.reshape(*grid.shape[:2], -1)


def _blocks(starts: range, side: int, length: int) -> tuple[list[int], Sums]:
    """Cut an axis at every window's ends. Return the cuts, and a windows × blocks matrix of which covers which."""
    first = np.array(starts)[:, None]
    cuts = np.unique(np.minimum([first, first + side], length))
    block_starts = cuts[:-1]
    return cuts.tolist(), ((first <= block_starts) & (block_starts < first + side)).astype(float)
