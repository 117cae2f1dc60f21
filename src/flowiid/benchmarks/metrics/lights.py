"""A measure that needs no truth: paint does not change with the light."""

import math

import numpy as np

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Meaningless, Relit

_FLAT = 1e-3  # a spread across pixels, relative to the mean, that rounding explains


@metric(higher_is_better=False, scores_scale=False, given="lights")
def light_variation(relit: Relit) -> float:
    """The root of the albedo's variance between a view's lights, over its variance across the masked pixels.

    Each light's albedo is first scaled to a mean of 1. Both variances are averaged over the channels.
    """
    total, squares, across, count = np.zeros(()), 0.0, 0.0, len(relit.albedos)
    if count < 2 or not relit.mask.any():
        raise ValueError("it needs two lights, and a pixel that all of them show")
    for albedo in relit.albedos:
        pixels = albedo[relit.mask].astype(np.float64)
        pixels /= np.abs(pixels).mean() or 1
        total, squares, across = (
            total + pixels,
            squares + np.mean(pixels**2),
            across + pixels.var(axis=0).mean() / count,
        )
    if across < _FLAT**2:
        raise Meaningless("constant albedo")
    return math.sqrt(max(squares - np.mean(total**2) / count, 0) / (count - 1) / across)
