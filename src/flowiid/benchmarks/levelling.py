"""Gives a scale to a method that has none, where a protocol scores scale. It sees the image, and no truth."""

import numpy as np

from flowiid.data.sample import Components
from flowiid.imaging.color import Image, Mask, channel_mean, tonemap_scale
from flowiid.imaging.resize import resize_bilinear, size_of

LEVEL = 0.8  # of the shading's 90th percentile, as in the shading recipe


def levelled(prediction: Components, image: Image, mask: Mask) -> Components:
    """Scale the shading, and the albedo by the shading that it implies. A product that was the image stays so."""
    grey = channel_mean(image)
    lit = mask & (grey[..., 0] > 0)
    layers = dict(prediction)
    if "shading" in layers:
        shading = channel_mean(resize_bilinear(layers["shading"], size_of(image)))
        layers["shading"] = layers["shading"] * np.float32(tonemap_scale(shading, lit, LEVEL) or 1)
    if "albedo" in layers:
        albedo = channel_mean(resize_bilinear(layers["albedo"], size_of(image)))
        implied = np.divide(grey, albedo, out=np.zeros_like(grey), where=albedo > 0)
        layers["albedo"] = layers["albedo"] / np.float32(tonemap_scale(implied, lit, LEVEL) or 1)
    return layers
