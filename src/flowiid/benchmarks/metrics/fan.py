"""The errors of Fan et al. 2018, on Sintel. They cap the scaled prediction at 1, and take no mask."""

import numpy as np

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Pair
from flowiid.benchmarks.metrics.windows import tenth_of_long_side
from flowiid.imaging.color import Image
from flowiid.imaging.resize import size_of


def _capped_error(truth: Image, prediction: Image) -> float:
    t, p = (np.array(layer, np.float64).ravel() for layer in (truth, prediction))
    # For a black prediction the original divides 0 by 0, and its cap then gives 1.
    fitted = np.minimum(p * (p @ t / energy), 1) if (energy := p @ p) > 0 else np.ones_like(p)
    return float((error := fitted - t) @ error / len(t))


@metric(higher_is_better=False, scores_scale=False)
def fan_mse(pair: Pair) -> float:
    """The mean of (t − min(αp, 1))² over all pixels and channels, where α = Σpt / Σp²."""
    return _capped_error(pair.truth, pair.prediction)


@metric(higher_is_better=False, scores_scale=False)
def fan_lmse(pair: Pair) -> float:
    """The mean over windows of the mean of (t − min(αp, 1))² in each, with its own best factor α.

    A window is a tenth of the long side. They lie at half-window steps, and are cut at the edge.
    """
    side, step = tenth_of_long_side(size_of(pair.mask))
    tops, lefts = (range(0, length - step, max(step, 1)) for length in pair.mask.shape)
    windows = [np.s_[top : top + side, left : left + side] for top in tops for left in lefts]
    if not windows or not side:
        raise ValueError("it is too small for the metric's windows")
    return float(np.mean([_capped_error(pair.truth[window], pair.prediction[window]) for window in windows]))
