"""Agreement with people's judgements (Bell, Bala and Snavely 2014)."""

import numpy as np
from pydantic import NonNegativeFloat

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Judged
from flowiid.imaging.color import in_space
from flowiid.imaging.resize import size_of

_DARKEST = 1e-10  # Bell's floor, which keeps the ratios finite


@metric(higher_is_better=False, scores_scale=False, given="judgements")
def whdr(judged: Judged, delta: NonNegativeFloat = 0.1) -> float:
    """The weight of the judgements that the albedo contradicts, over the weight of all.

    Of two points, one is darker if the other's mean albedo exceeds its own by a factor over 1 + delta.
    """
    albedo, judgements, _ = judged
    extent = np.array(albedo.shape[1::-1])
    pixels = np.minimum((judgements.points * extent).astype(int), extent - 1)
    first, second = np.maximum(albedo[pixels[..., 1], pixels[..., 0]].mean(axis=2, dtype=np.float64), _DARKEST).T
    darker = np.select([second / first > 1 + delta, first / second > 1 + delta], [1, 2], 0)
    return float(judgements.weights[darker != judgements.darker].sum() / judgements.weights.sum())


# Scale matters to it only through values above 1.
@metric(higher_is_better=False, scores_scale=False, given="judgements")
def whdr_gamma(judged: Judged, delta: NonNegativeFloat = 0.1) -> float:
    """CRefNet's WHDR: of the albedo clipped to [0, 1], raised to 1 / 2.2, and then resized to its photograph."""
    encoded = in_space(np.clip(judged.albedo, 0, 1).astype(np.float64), "gamma2.2").mean(axis=2, keepdims=True)
    if judged.size not in (None, size_of(encoded)):
        from skimage.transform import resize

        encoded = resize(encoded, judged.size, order=1)
    return whdr(judged._replace(albedo=encoded), delta)
