"""The classical baselines of Grosse et al. 2009, at fixed thresholds."""

from collections.abc import Callable

import numpy as np

from flowiid.benchmarks.methods import METHODS, BuiltIn, Method, Predictor, Query
from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.common.code import code_digest
from flowiid.data.sample import Components
from flowiid.imaging.color import Image, as_rgb, brightness, channel_mean

FLOOR = 3 / 257  # Grosse floors at 3, on a scale where 16-bit white is 257
_EDGE = 0.1  # a larger step of log grey is paint
_GREY_EDGE, _COLOR_EDGE = 1.0, 0.075  # colour Retinex leaves all but the largest steps to the colour's own change


def baseline(multi_image: bool = False) -> Callable[[Predictor], Predictor]:
    """Make a function a built-in method, named as it is with hyphens."""

    def register(function: Predictor) -> Predictor:
        declaration = Declaration(color_space="linear", free_scale=True, multi_image=multi_image, parameters=0)
        method = BuiltIn(lambda: Method(declaration, code_digest(function), lambda: function))
        METHODS.add_built_in(function.__name__.replace("_", "-"), method)
        return function

    return register


def _differences(image: Image) -> list[Image]:
    return [np.diff(image, axis=0), np.diff(image, axis=1)]


def _log(image: Image) -> Image:
    return np.log(np.maximum(image, FLOOR, dtype=np.float64))


def _from_gradients(query: Query, gradients: list[Image], shaded: Image) -> Components:
    """Integrate the albedo's log gradients. The shading is the grey image `shaded` over that albedo."""
    from flowiid.imaging.poisson import integrate

    albedo = np.exp(integrate(gradients[0][..., 0], gradients[1][..., 0], query.mask))[..., None]
    shading = shaded / albedo
    return {"albedo": np.divide(query.image, shading, out=as_rgb(albedo), where=shading > 0), "shading": shading}


@baseline()
def constant_shading(query: Query) -> Components:
    return {"albedo": query.image, "shading": np.ones_like(query.image[..., :1])}


@baseline()
def constant_albedo(query: Query) -> Components:
    return {"albedo": np.ones_like(query.image), "shading": query.image}


@baseline()
def chromaticity(query: Query) -> Components:
    shading = brightness(query.image)
    albedo = np.divide(query.image, shading, out=np.zeros_like(query.image), where=shading > 0)
    return {"albedo": albedo, "shading": shading}


@baseline()
def retinex_gray(query: Query) -> Components:
    floored = np.maximum(channel_mean(query.image), FLOOR)
    return _from_gradients(query, [d * (np.abs(d) > _EDGE) for d in _differences(_log(floored))], floored)


@baseline()
def retinex_color(query: Query) -> Components:
    floored, gradients = channel_mean(np.maximum(query.image, FLOOR)), []
    for grey, color in zip(_differences(_log(floored)), _differences(_log(query.image)), strict=True):
        mean = channel_mean(color)
        chroma_squared = 3 * (channel_mean(color * color) - mean * mean)
        gradients.append(grey * ((np.abs(mean) > _GREY_EDGE) | (chroma_squared > _COLOR_EDGE**2)))
    return _from_gradients(query, gradients, floored)


def _median_gradients(query: Query) -> list[Image]:
    logs = np.concatenate([_log(channel_mean(light)) for light in query.lights], axis=2)
    return [np.median(difference, axis=2, keepdims=True) for difference in _differences(logs)]


@baseline(multi_image=True)
def weiss(query: Query) -> Components:
    return _from_gradients(query, _median_gradients(query), channel_mean(query.image))


@baseline(multi_image=True)
def weiss_retinex(query: Query) -> Components:
    gradients = [d * (np.abs(d) > _EDGE) for d in _median_gradients(query)]
    return _from_gradients(query, gradients, channel_mean(query.image))
