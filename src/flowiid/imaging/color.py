"""Colour spaces, greys and tonemapping."""

import re
from functools import cache
from typing import Annotated, Any, Literal, get_args

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

Image = NDArray[np.floating[Any]]  # H×W×C
Mask = NDArray[np.bool_]  # H×W
ColorSpace = Literal["srgb", "linear", "gamma2.2"]  # the last is the pure power, as Marigold and RGB↔X use it
COLOR_SPACES = get_args(ColorSpace)
GAMMA = 2.2


def spelt_plainly(space: Any) -> Any:
    """Take `sRGB`, `Gamma 2.2` or `gamma` as people write them."""
    if not isinstance(space, str):
        return space
    plain = re.sub(r"[\s_-]", "", space.lower())
    return "gamma2.2" if plain in ("gamma", "gamma22") else plain


AnyColorSpace = Annotated[ColorSpace, BeforeValidator(spelt_plainly)]

BRIGHTNESS = (0.3, 0.59, 0.11)


def srgb_to_linear(values: Image) -> Image:
    return np.where(values <= 0.04045, values / 12.92, ((np.maximum(values, 0) + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(values: Image) -> Image:
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * np.maximum(values, 0) ** (1 / 2.4) - 0.055)


def linearised(values: Image, space: ColorSpace) -> Image:
    if space == "linear":
        return values
    return srgb_to_linear(values) if space == "srgb" else np.maximum(values, 0) ** GAMMA


def in_space(image: Image, space: ColorSpace) -> Image:
    if space == "linear":
        return image
    return linear_to_srgb(image) if space == "srgb" else np.maximum(image, 0) ** (1 / GAMMA)


def decode(codes: NDArray[np.unsignedinteger[Any]], space: ColorSpace) -> Image:
    """Turn 8- or 16-bit codes into linear light."""
    top = np.iinfo(codes.dtype).max
    if space == "linear":
        return np.divide(codes, top, dtype=np.float32)
    table = linearised(np.arange(top + 1) / top, space).astype(np.float32)
    return cv2.LUT(codes, table).reshape(codes.shape) if top == 255 else table[codes]


def quantise(image: Image, gain: float = 1.0) -> NDArray[np.uint16]:
    """Return linear 16-bit codes, rounded and clipped."""
    flat = image.reshape(image.shape[0], -1)
    return cv2.addWeighted(flat, 65535.0 * gain, flat, 0, 0, dtype=cv2.CV_16U).reshape(image.shape)


@cache
def _srgb_codes() -> NDArray[np.uint8]:
    return np.round(255 * linear_to_srgb(np.arange(65536) / 65535)).astype(np.uint8)


def encode_srgb(image: Image, gain: float = 1.0) -> NDArray[np.uint8]:
    return _srgb_codes()[quantise(image, gain)]


def weighted_grey(image: Image, weights: tuple[float, float, float]) -> Image:
    return image if image.shape[2] == 1 else cv2.transform(image, np.array([weights]))[..., None]


def channel_mean(image: Image) -> Image:
    return weighted_grey(image, (1 / 3, 1 / 3, 1 / 3))


def brightness(image: Image) -> Image:
    return weighted_grey(image, BRIGHTNESS)


def as_rgb(image: Image) -> Image:
    return image if image.shape[2] == 3 else cv2.merge([image] * 3)


def as_planes(image: Image) -> Image:
    """Return a copy as C×H×W. OpenCV makes it several times faster than NumPy does."""
    planes = np.empty((image.shape[2], *image.shape[:2]), image.dtype)
    cv2.split(np.ascontiguousarray(image), list(planes))
    return planes


def masked(image: NDArray[Any], mask: Mask) -> NDArray[Any]:
    """Return the image with zeros outside the mask, even where it was not finite."""
    return (
        image
        if mask.all()
        else cv2.copyTo(np.ascontiguousarray(image), np.ascontiguousarray(mask, bool).view(np.uint8)).reshape(
            image.shape
        )
    )


def percentile(image: Image, rank: float, mask: Mask | None = None) -> float:
    values = image if mask is None or mask.all() else image[mask]
    return float(np.percentile(values, rank)) if values.size else 0.0


def tonemap_scale(shading: Image, mask: Mask | None, target: float) -> float:
    """Return the factor that takes the 90th percentile of the valid pixels to `target`; 0 if that is black."""
    level = percentile(shading, 90, mask)
    return target / level if level > 0 else 0.0


def exposure_gain(grey: Image, mask: Mask, target: float) -> float:
    """As `tonemap_scale`, by Hypersim's rule: an image whose 90th percentile is under 1e-4 is black."""
    level = percentile(grey, 90, mask)
    return target / level if level >= 1e-4 else 0.0


def display_gain(image: Image, mask: Mask | None = None) -> float:
    """Return the factor that shows an image of arbitrary scale well, from about a quarter-million pixels."""
    step = max(1, round((image.shape[0] * image.shape[1]) ** 0.5 / 512))
    level = percentile(image[::step, ::step].max(axis=2), 99.5, None if mask is None else mask[::step, ::step])
    return 0.95 / level if level > 0 else 1.0
