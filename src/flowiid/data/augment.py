"""Random changes to a sample. Each is made to albedo or shading, and the image is then their product."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from flowiid.data.data_settings import Augmentation
from flowiid.data.shards import Stored
from flowiid.data.textures import SIDE, fractal_noise, random_texture
from flowiid.imaging.color import Image, Mask, channel_mean, decode, encode_srgb, masked
from flowiid.imaging.resize import resize_bilinear

_TEXTURES = 1024
_CENTRE_TRIES = 16


class Layers(NamedTuple):
    """H×W×C, but for the mask."""

    albedo: Image
    shading: Image
    mask: Mask
    residual: Image | None = None

    @classmethod
    def of(cls, stored: Stored) -> "Layers":
        albedo, shading = decode(stored.albedo, "linear"), decode(stored.shading, "linear")
        residual = None if stored.image is None else decode(stored.image, "linear") - albedo * shading
        return cls(albedo, shading, stored.mask, residual)


def augment(stored: Stored, settings: Augmentation, rng: Generator) -> Layers:
    """Return layers that are `settings.crop` pixels square, and zero outside the mask."""
    albedo, shading, mask, residual = Layers.of(view(stored, settings, rng))
    if rng.random() < settings.retexture:
        albedo = _retextured(albedo, rng)
    if rng.random() < settings.recolor:
        albedo = _recolored(albedo, channel_mean(shading), rng)
    if rng.random() < settings.tone:  # photographs are never quite linear
        albedo, shading = (cv2.pow(layer, rng.uniform(0.75, 1.3)).reshape(layer.shape) for layer in (albedo, shading))
    if rng.random() < settings.camera:
        albedo = _photographed(albedo, shading, rng)
    return Layers(
        masked(albedo, mask), masked(shading, mask), mask, None if residual is None else masked(residual, mask)
    )


def view(stored: Stored, settings: Augmentation, rng: Generator) -> Stored:
    """Return a random square of the sample: zoomed, perhaps turned, perhaps mirrored."""
    zoom = np.exp(rng.uniform(*np.log(settings.zoom)))  # halving is as likely as doubling
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < settings.rotate else 0.0
    mirrored = settings.flip and rng.random() < 0.5
    centre = _centre(stored.mask, settings.crop, zoom, rng)
    to_stored = _crop_to_stored(settings.crop, centre, zoom, angle, mirrored)
    # Without zoom or turn, the crop's pixels fall exactly on stored ones, and are copied.
    interpolation = cv2.INTER_NEAREST if zoom == 1 and not angle else cv2.INTER_LINEAR

    def cropped(layer: np.ndarray) -> np.ndarray:
        size = settings.crop, settings.crop
        return cv2.warpAffine(layer, to_stored, size, flags=cv2.WARP_INVERSE_MAP | interpolation)

    mask = cropped(stored.mask.view(np.uint8) * np.uint8(255)) == 255  # valid only if all that it blends is
    image = None if stored.image is None else cropped(stored.image)
    return Stored(cropped(stored.albedo), np.atleast_3d(cropped(stored.shading)), mask, image)


def _centre(mask: Mask, side: int, zoom: float, rng: Generator) -> np.ndarray:
    """Return the (x, y) in the stored sample at which the crop's middle lies."""
    extent = np.array(mask.shape[::-1])
    # Take the first valid pixel of a few, or crops of small objects would be mostly background.
    candidates = rng.integers(extent, size=(_CENTRE_TRIES, 2))
    centre = candidates[mask[candidates[:, 1], candidates[:, 0]].argmax()]
    # Move it inwards until the crop fits. A sample that is too small for that is centred.
    reach = np.minimum(side / zoom, extent) / 2
    centre = np.clip(centre, reach, extent - reach)
    # Put the crop's corner on a whole pixel.
    return np.floor(centre - side / 2) + (side - 1) / 2


def _crop_to_stored(side: int, centre: np.ndarray, zoom: float, angle: float, mirrored: bool) -> np.ndarray:
    """Return the 2×3 matrix that takes a crop's (x, y, 1) to the place in the stored sample that it shows."""
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = rotation * [-1 if mirrored else 1, 1] / zoom
    middle_lands_at = linear.sum(axis=1) * (side - 1) / 2
    return np.column_stack([linear, centre - middle_lands_at])


@cache
def _texture(index: int) -> np.ndarray:
    return random_texture(np.random.default_rng(index), plain=0.05).astype(np.float16)


def _retextured(albedo: Image, rng: Generator) -> Image:
    side = len(albedo)
    matrix = cv2.getRotationMatrix2D(
        rng.uniform(0, SIDE, 2).tolist(), rng.uniform(0, 360), np.exp(rng.uniform(-0.5, 0.8))
    )
    source = _texture(int(rng.integers(_TEXTURES))).astype(np.float32)
    texture = cv2.warpAffine(source, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)
    return texture if rng.random() < 0.7 else np.sqrt(texture * albedo)


def _recolored(albedo: Image, shading: Image, rng: Generator) -> Image:
    """Mix the channels, change the exposure, and tint the shadows as sky light and bounces do."""
    saturation = rng.uniform(0.3, 1.1)
    mixing = saturation * np.eye(3)[rng.permutation(3) if rng.random() < 0.5 else slice(None)] + (1 - saturation) / 3
    albedo = np.maximum(cv2.transform(albedo, mixing * np.exp(rng.normal(0, 0.08, (3, 1)))), 0)
    drift = resize_bilinear(fractal_noise(rng, 8, 2), (len(albedo), len(albedo)))[..., None]
    warmth = rng.normal(0, 0.04) * np.log(shading + 0.02) + rng.normal(0, 0.03) * drift
    albedo *= 1 + cv2.merge([warmth, 0 * warmth, -warmth]).clip(-0.5, 0.5).astype(np.float32)
    return albedo * np.float32(np.exp(rng.uniform(-0.9, 0)) / max(albedo.max(), 0.05))


def _photographed(albedo: Image, shading: Image, rng: Generator) -> Image:
    """Return the albedo that explains a noisy, perhaps compressed, picture under the same shading."""
    image: Image = albedo * shading
    noise: Image = rng.standard_normal(image.shape, np.float32)
    noise = noise + channel_mean(noise)
    image = image + noise * np.sqrt(image + 0.005) * np.float32(np.exp(rng.uniform(-6.5, -4.3)))
    if rng.random() < 0.6:
        _, jpeg = cv2.imencode(".jpg", encode_srgb(image), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 98))])
        image = decode(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), "srgb")
    return np.clip(image / np.maximum(shading, 1e-4), 0, 1)
