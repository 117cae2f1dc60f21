"""The four things that are published as LMSE. t is the truth and p the prediction."""

from typing import Annotated

import numpy as np
from pydantic import Field

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Pair, share
from flowiid.benchmarks.metrics.squared import squared_difference
from flowiid.benchmarks.metrics.windows import Moments, Windows, moments, tenth_of_long_side, totals
from flowiid.imaging.resize import size_of

Side = Annotated[int, Field(ge=2)]

_BARRON_SIDE, _BARRON_OFFSETS = 20, (0, 9)


def _whole_windows(pair: Pair, side: int) -> Windows:
    """Windows at steps of half their side, as far as they fit."""
    if min(pair.mask.shape) < side:
        raise ValueError(f"it is smaller than the metric's window of {side} pixels")
    return Windows(side, *(range(0, length - side + 1, side // 2) for length in pair.mask.shape))


@metric(higher_is_better=False, scores_scale=False)
def grosse_lmse(pair: Pair, window: Side = 20) -> float:
    """Σ(t − αp)² over Σt², both summed over whole windows at half-window steps. Each has its own best factor α."""
    sums = moments(pair, _whole_windows(pair, window)).over_channels()
    return share(sums.scaled_error().sum(), sums.truth.sum())


@metric(higher_is_better=False, scores_scale=False)
def barron_lmse(pair: Pair) -> float:
    """The mean over channels of Σ(t − αp)² over Σt², both summed over four tilings by 20×20 windows.

    The tilings are offset by 0 or 9 pixels, and cut at the far edges. Each window of each channel has its own α.
    """
    height, width = pair.mask.shape
    tilings = [
        moments(pair, Windows(_BARRON_SIDE, range(top, height, _BARRON_SIDE), range(left, width, _BARRON_SIDE)))
        for top in _BARRON_OFFSETS
        for left in _BARRON_OFFSETS
    ]
    sums = Moments(*np.concatenate(tilings, axis=2))
    return float(np.mean([share(e.sum(), t.sum()) for e, t in zip(sums.scaled_error(), sums.truth, strict=True)]))


@metric(higher_is_better=False, scores_scale=False)
def luo_lmse(pair: Pair) -> float:
    """The mean over windows of the mean of (t − αp)² in each, with its own best factor α.

    A window is a tenth of the long side. They lie at half-window steps and are cut at the edge; an empty one is 0.
    """
    side, step = tenth_of_long_side(size_of(pair.mask))
    windows = Windows(side, *(range(0, length - step + 1, step) for length in pair.mask.shape))
    values = totals(pair.mask * 1.0, windows) * pair.truth.shape[2]
    return float(np.mean(moments(pair, windows).over_channels().scaled_error() / np.maximum(values, 1)))


@metric(higher_is_better=False, scores_scale=True)
def plain_lmse(pair: Pair, window: Side = 20) -> float:
    """The mean over whole windows, at half-window steps, of the mean of (t − p)² in each, with no mask."""
    return float(totals(squared_difference(pair), _whole_windows(pair, window)).mean() / window**2)
