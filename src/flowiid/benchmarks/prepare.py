"""Turns a dataset's sample into a protocol's input and truth."""

from dataclasses import replace

import numpy as np

from flowiid.benchmarks.protocol import Preparation
from flowiid.common.errors import FlowIIDError
from flowiid.data.recipe import apply_recipe, grey_shading, resize_mask
from flowiid.data.sample import Sample
from flowiid.data.settings import Recipe
from flowiid.imaging.color import Image, channel_mean, masked, tonemap_scale
from flowiid.imaging.io import require_finite
from flowiid.imaging.resize import Size, resize_antialiased, resize_area, scaled, size_of


def prepare(sample: Sample, settings: Preparation) -> Sample:
    size = size_of(sample.image)
    if settings.square:
        size = settings.square, settings.square
    elif settings.long_side:
        size = scaled(size, settings.long_side / max(size))
    if settings.shading == "recipe":
        fixed = None if settings.recipe.size and not (settings.square or settings.long_side) else size
        sample = (
            apply_recipe(sample, settings.recipe, fixed)[0]
            if sample.hdr
            else _untonemapped(sample, settings.recipe, size)
        )
    else:
        sample = _resized(_with_shading(sample, settings), size, settings.resampling)
    for layer in (sample.image, sample.albedo, sample.shading):
        if layer is not None:
            require_finite(layer, f"The sample {sample.key}")
    if sample.albedo is None or sample.shading is None:
        return sample
    grey_albedo, grey_shading = channel_mean(sample.albedo), channel_mean(sample.shading)
    mask = sample.mask if settings.masked else np.ones_like(sample.mask)
    if settings.min_value:
        mask = mask & (np.minimum(grey_albedo, grey_shading)[..., 0] >= settings.min_value)
    return (
        replace(sample, mask=mask, albedo=grey_albedo, shading=grey_shading)
        if settings.grey
        else replace(sample, mask=mask)
    )


def _untonemapped(sample: Sample, recipe: Recipe, size: Size) -> Sample:
    """The recipe for a scene that is already in display range."""
    sample = _resized(sample, size, "area")
    if sample.albedo is None:
        raise FlowIIDError(f"{sample.key} has no true albedo, which this protocol needs.")
    mask = sample.mask & (channel_mean(sample.albedo)[..., 0] >= recipe.min_albedo)
    albedo = masked(sample.albedo, mask)
    shading = masked(grey_shading(sample.image, albedo, recipe.grey, recipe.min_albedo), mask)
    image = np.minimum(albedo * shading, 1) if recipe.white_balance else masked(sample.image, mask)
    return replace(sample, image=image, albedo=albedo, shading=shading, mask=mask)


def _with_shading(sample: Sample, settings: Preparation) -> Sample:
    if sample.albedo is None or (settings.shading == "given" and sample.shading is not None):
        return sample
    if settings.shading == "given":
        return replace(sample, shading=_ratio(sample.image, sample.albedo, settings.recipe.min_albedo))
    shading = masked(_ratio(channel_mean(sample.image), channel_mean(sample.albedo), 0), sample.mask)
    return replace(
        sample, shading=np.minimum(shading * np.float32(tonemap_scale(shading, sample.mask, settings.recipe.target)), 1)
    )


def _ratio(image: Image, albedo: Image, min_albedo: float) -> Image:
    return np.divide(image, albedo, out=np.zeros_like(image), where=albedo > min_albedo)


def _resized(sample: Sample, size: Size, resampling: str) -> Sample:
    if size == size_of(sample.image):
        return sample
    resize = resize_area if resampling == "area" else resize_antialiased
    albedo, shading = (None if layer is None else resize(layer, size) for layer in (sample.albedo, sample.shading))
    mask = resize_mask(sample.mask, size, resize)
    return replace(sample, image=resize(sample.image, size), albedo=albedo, shading=shading, mask=mask)
