"""The classical baselines of Grosse et al. 2009, at fixed thresholds."""

import numpy as np

from flowiid.benchmarks.method import Prediction, Query
from flowiid.imaging.color import Image, as_rgb, brightness, channel_mean

FLOOR = 3 / 257  # Grosse floors at 3, on a scale where 16-bit white is 257


def _differences(image: Image) -> list[Image]:
    return [np.diff(image, axis=0), np.diff(image, axis=1)]


def _log(image: Image) -> Image:
    return np.log(np.maximum(image, FLOOR, dtype=np.float64))


def _from_gradients(query: Query, gradients: list[Image], shaded: Image) -> Prediction:
    """Integrate the albedo's log gradients. The shading is the grey image `shaded` over that albedo."""
    from flowiid.benchmarks.methods.poisson import integrate

    albedo = np.exp(integrate(gradients[0][..., 0], gradients[1][..., 0], query.mask))[..., None]
    shading = shaded / albedo
    return Prediction(np.divide(query.image, shading, out=as_rgb(albedo), where=shading > 0), shading)


def constant_shading(query: Query) -> Prediction:
    return Prediction(query.image, np.ones_like(query.image[..., :1]))


def constant_albedo(query: Query) -> Prediction:
    return Prediction(np.ones_like(query.image), query.image)


def chromaticity(query: Query) -> Prediction:
    shading = brightness(query.image)
    return Prediction(np.divide(query.image, shading, out=np.zeros_like(query.image), where=shading > 0), shading)


def retinex_gray(query: Query) -> Prediction:
    floored = np.maximum(channel_mean(query.image), FLOOR)
    return _from_gradients(query, [d * (np.abs(d) > 0.1) for d in _differences(_log(floored))], floored)


def retinex_color(query: Query) -> Prediction:
    floored, gradients = channel_mean(np.maximum(query.image, FLOOR)), []
    for grey, color in zip(_differences(_log(floored)), _differences(_log(query.image)), strict=True):
        mean = channel_mean(color)
        chroma_squared = 3 * (channel_mean(color * color) - mean * mean)
        gradients.append(grey * ((np.abs(mean) > 1.0) | (chroma_squared > 0.075**2)))
    return _from_gradients(query, gradients, floored)


def _median_gradients(query: Query) -> list[Image]:
    logs = np.concatenate([_log(channel_mean(light)) for light in query.lights], axis=2)
    return [np.median(difference, axis=2, keepdims=True) for difference in _differences(logs)]


def weiss(query: Query) -> Prediction:
    return _from_gradients(query, _median_gradients(query), channel_mean(query.image))


def weiss_retinex(query: Query) -> Prediction:
    return _from_gradients(query, [d * (np.abs(d) > 0.1) for d in _median_gradients(query)], channel_mean(query.image))
