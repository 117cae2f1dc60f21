"""The paper's shading recipe (section 4): from HDR and albedo to tonemapped shading and a matching image."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from flowiid.common.errors import FlowIIDError
from flowiid.data.data_settings import Recipe
from flowiid.data.sample import Sample
from flowiid.imaging.color import BRIGHTNESS, Image, Mask, as_rgb, channel_mean, masked, percentile, tonemap_scale
from flowiid.imaging.resize import Size, centre_crop, resize_area, scaled, size_of

BLACK = 1e-4


class Unusable(FlowIIDError):
    """The frame's files are whole, and it holds nothing to learn from or to score."""


def grey_shading(image: Image, albedo: Image, grey: str, min_albedo: float) -> Image:
    """Return image / albedo as one channel. A channel with next to no albedo says nothing about the light."""
    if grey == "least-squares":
        return channel_mean(image * albedo) / np.maximum(channel_mean(albedo * albedo), 1e-12)
    weights = np.array(BRIGHTNESS, np.float32) * (albedo >= min_albedo)
    return channel_mean(weights * image / np.maximum(albedo, min_albedo)) / np.maximum(channel_mean(weights), 1e-12)


def shading_of(image: Image, albedo: Image, recipe: Recipe) -> Image:
    """Return image / albedo. In RGB, a channel with next to no albedo takes the grey value."""
    grey = grey_shading(image, albedo, recipe.grey, recipe.min_albedo)
    if recipe.shading == "grey":
        return grey
    return np.divide(image, albedo, out=as_rgb(grey), where=albedo >= recipe.min_albedo)


def composed(sample: Sample, albedo: Image, shading: Image, mask: Mask, image: Image | None = None) -> Sample:
    """Return the sample with these layers. Its image is their product, or else that and a residual."""
    truth, product = {"albedo": albedo, "shading": shading}, albedo * shading
    if image is None:
        return replace(sample, image=product, mask=mask, truth=truth)
    return replace(sample, image=image, mask=mask, truth=truth | {"residual": image - product})


def resize_mask(mask: Mask, size: Size, resize: Callable[[Image, Size], Image] = resize_area) -> Mask:
    """A new pixel is valid only if all that it covers is."""
    return np.ones(size, bool) if mask.all() else resize(mask.astype(np.float32), size) > 0.99


def diffuse_image(sample: Sample) -> Image:
    """Return albedo × shading, as well as the dataset knows it."""
    truth = sample.truth
    if "shading" in truth and not sample.rough_shading:
        return truth["albedo"] * truth["shading"]
    return np.maximum(sample.image - truth["residual"], 0) if "residual" in truth else sample.image


def apply_recipe(sample: Sample, recipe: Recipe, size: Size | None = None) -> tuple[Sample, float]:
    """Return a sample whose layers give its image exactly, and the tonemap scale. `size` replaces the crop."""
    if "albedo" not in sample.truth:
        raise FlowIIDError(f"{sample.key} has no albedo to derive shading from.")
    side = None if size else recipe.size
    size = size or scaled(size_of(sample.image), side / min(size_of(sample.image)) if side else 1)
    # Averaging before dividing is faster, and a pixel that is not finite spoils only the pixel that it falls in.
    image, albedo = resize_area(diffuse_image(sample), size), resize_area(sample.truth["albedo"], size)
    whole = resize_area(sample.image, size) if recipe.true_image else None
    with np.errstate(invalid="ignore", over="ignore"):
        mask = resize_mask(sample.mask, size) & np.isfinite(channel_mean(image + albedo)[..., 0])
        if whole is not None:
            mask &= np.isfinite(channel_mean(whole)[..., 0])
    image, albedo = np.maximum(masked(image, mask), 0), np.maximum(masked(albedo, mask), 0)
    albedo = _within_one(albedo)
    mask &= channel_mean(albedo)[..., 0] >= recipe.min_albedo
    _require_valid(sample.key, mask, recipe)
    shading = masked(shading_of(image, albedo, recipe), mask)
    scale = tonemap_scale(channel_mean(shading), mask, recipe.target)
    if not 0 < scale <= recipe.target / BLACK:
        raise Unusable(f"{sample.key} is black: nine tenths of its shading is under {BLACK}.")
    if not recipe.white_balance and recipe.shading == "grey":
        albedo = _within_one(np.where(shading > BLACK / scale, image / np.maximum(shading, 1e-12), albedo))
    albedo, shading = masked(albedo, mask), np.minimum(shading * np.float32(scale), 1)
    layers: list[Any] = [albedo, shading, mask]
    if whole is not None:
        layers.append(np.clip(masked(whole, mask) * np.float32(scale), 0, 1))
    if side:
        layers = [np.ascontiguousarray(centre_crop(layer, side)) for layer in layers]
        _require_valid(sample.key, layers[2], recipe)
    return composed(sample, *layers), scale


def _within_one(albedo: Image) -> Image:
    """Scale an albedo that exceeds 1. A few stray pixels are clipped rather than left to darken all the rest."""
    return albedo if albedo.max() <= 1 else np.minimum(albedo / np.float32(max(percentile(albedo, 99.9), 1)), 1)


def _require_valid(key: str, mask: Mask, recipe: Recipe) -> None:
    if mask.mean() < recipe.min_valid:
        raise Unusable(f"{key} is mostly masked, black in albedo or not finite: {mask.mean():.1%} of it is valid.")
