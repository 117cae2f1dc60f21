"""Agreement with people's judgements (Bell, Bala and Snavely 2014)."""

import numpy as np
from pydantic import NonNegativeFloat

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Judged

_DARKEST = 1e-10  # Bell's floor, which keeps the ratios finite


@metric(higher_is_better=False, scores_scale=False, judged=True)
def whdr(judged: Judged, delta: NonNegativeFloat = 0.1) -> float:
    """The weight of the judgements that the albedo contradicts, over the weight of all.

    Of two points, one is darker if the other's mean albedo exceeds its own by a factor over 1 + delta.
    """
    albedo, judgements = judged
    extent = np.array(albedo.shape[1::-1])
    pixels = np.minimum((judgements.points * extent).astype(int), extent - 1)
    first, second = np.maximum(albedo[pixels[..., 1], pixels[..., 0]].mean(axis=2, dtype=np.float64), _DARKEST).T
    darker = np.select([second / first > 1 + delta, first / second > 1 + delta], [1, 2], 0)
    return float(judgements.weights[darker != judgements.darker].sum() / judgements.weights.sum())
