"""The errors of Measured Albedo in the Wild (Wu et al. 2023), over regions whose albedo was measured."""

import numpy as np
from numpy.typing import NDArray

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Measured
from flowiid.imaging.color import Image, as_rgb, linear_to_srgb, srgb_to_linear
from flowiid.imaging.resize import resize_area

Colors = NDArray[np.float64]  # regions × 3
_TINY = 1e-6
_RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_WHITE = np.array([0.3127, 0.3290, 1 - 0.3127 - 0.3290]) / 0.3290
_KNEE = 6 / 29  # of CIELAB's cube root


def _region_means(albedo: Image, regions: NDArray[np.intp]) -> tuple[Colors, Colors]:
    """Return each region's number of pixels, and its mean colour."""
    inside, counts = regions >= 0, np.bincount(regions[regions >= 0])
    sums = [np.bincount(regions[inside], channel) for channel in albedo[inside].T]
    return counts.astype(float), np.transpose(sums) / counts[:, None]


def _factor(weights: Colors, predicted: Colors, true: Colors) -> float:
    predicted, true = predicted.mean(axis=1), true.mean(axis=1)
    return float(weights @ (predicted * true) / max(weights @ predicted**2, _TINY))


def _as_scored(measured: Measured, scaled: bool) -> tuple[Colors, Colors, Colors]:
    """Return the regions' weights, predicted colours and true ones. The original reads an albedo from an 8-bit file."""
    from PIL import Image as Picture

    albedo, (regions, true) = as_rgb(measured.albedo).astype(np.float64), measured.patches
    if scaled:
        unit = albedo / max(albedo.mean(), np.finfo(float).tiny)
        albedo = unit * _factor(*_region_means(resize_area(unit, (len(regions), regions.shape[1])), regions), true)
    codes = np.round(255 * linear_to_srgb(np.clip(albedo, 0, 1))).astype(np.uint8)
    small = Picture.fromarray(codes).resize(regions.shape[::-1], Picture.Resampling.BILINEAR)
    return *_region_means(srgb_to_linear(np.asarray(small) / 255), regions), true


def _lab(colors: Colors) -> Colors:
    relative = colors @ _RGB_TO_XYZ.T / _WHITE
    x, y, z = np.where(relative > _KNEE**3, np.cbrt(relative), relative / (3 * _KNEE**2) + 4 / 29).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@metric(higher_is_better=False, scores_scale=True, given="patches")
def maw_intensity(measured: Measured, scaled: bool = False) -> float:
    """The mean of (αP − G)² over the regions' pixels, with P and G a region's predicted and true grey albedo.

    The albedo is first clipped to [0, 1], or with `scaled` given its best factor and then clipped.
    """
    weights, predicted, true = _as_scored(measured, scaled)
    errors = _factor(weights, predicted, true) * predicted.mean(axis=1) - true.mean(axis=1)
    return float(np.average(errors**2, weights=weights))


@metric(higher_is_better=False, scores_scale=True, given="patches")
def maw_chromaticity(measured: Measured, scaled: bool = False) -> float:
    """The mean of CIEDE2000 over the regions' pixels, once each region's predicted colour has its true grey value.

    The albedo is first clipped to [0, 1], or with `scaled` given its best factor and then clipped.
    """
    from skimage.color import deltaE_ciede2000

    weights, predicted, true = _as_scored(measured, scaled)
    grey, true_grey = (colors.mean(axis=1, keepdims=True) for colors in (predicted, true))
    matched = np.minimum(predicted * (grey * true_grey / np.maximum(grey**2, _TINY)), 1)
    return float(np.average(deltaE_ciede2000(_lab(matched), _lab(true)), weights=weights))
