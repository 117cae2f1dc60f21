"""Turns a dataset's sample into a protocol's input and truth."""

from dataclasses import replace

import numpy as np

from flowiid.benchmarks.protocol import Preparation
from flowiid.common.errors import FlowIIDError
from flowiid.data.data_settings import Recipe
from flowiid.data.recipe import apply_recipe, composed, diffuse_image, resize_mask, shading_of
from flowiid.data.sample import Sample
from flowiid.imaging.color import (
    Image,
    brightness,
    channel_mean,
    decode,
    exposure_gain,
    in_space,
    masked,
    percentile,
    tonemap_scale,
)
from flowiid.imaging.io import is_finite, require_finite
from flowiid.imaging.resize import Size, resize_antialiased, resize_area, scaled, size_of

_LIGHTING_RANK = 98
_BRIGHTEST = 65504  # of float16, in which an infinite value has overflowed


def prepare(sample: Sample, settings: Preparation) -> Sample:
    size = size_of(sample.image)
    if settings.square:
        size = settings.square, settings.square
    elif settings.long_side:
        size = scaled(size, settings.long_side / max(size))
    elif settings.max_side:
        size = scaled(size, min(settings.max_side / max(size), 1))
    if settings.exposure or settings.input_codes:
        sample = replace(sample, image=_displayed(sample, settings))
    if sample.recipe and settings.shading == "recipe":
        sample = _from_shards(sample, sample.recipe, settings, size)
    elif settings.shading == "recipe":
        sample = _by_recipe(sample, settings, size)
    else:
        sample = _resized(_with_shading(sample, settings), size, settings.resampling)
    for layer in (sample.image, *sample.truth.values()):
        require_finite(layer, f"The sample {sample.key}")
    mask = sample.mask if settings.masked else np.ones_like(sample.mask)
    if not (settings.grey or settings.min_value):
        return replace(sample, mask=mask)
    greys = {component: channel_mean(layer) for component, layer in sample.truth.items()}
    if settings.min_value:
        for component in greys.keys() - {"residual"}:
            mask = mask & (greys[component][..., 0] >= settings.min_value)
    return replace(sample, mask=mask, truth=greys if settings.grey else sample.truth)


def _finite(layer: Image) -> Image:
    return layer if is_finite(layer) else np.nan_to_num(layer, posinf=_BRIGHTEST, neginf=0)


def _displayed(sample: Sample, settings: Preparation) -> Image:
    image = _finite(sample.image)
    if settings.exposure:
        image = image * exposure_gain(brightness(image), sample.mask, settings.exposure)
    if settings.input_codes:
        image = decode((255 * in_space(np.clip(image, 0, 1), "gamma2.2")).astype(np.uint8), "gamma2.2")
    return image


def _in_unit_range(sample: Sample) -> Sample:
    """Albedo is clipped. Shading and residual are divided by one bound, the larger of their 98th percentiles."""
    truth = {name: np.clip(_finite(layer), 0, 1) for name, layer in sample.truth.items() if name == "albedo"}
    lighting = {name: layer for name, layer in sample.truth.items() if name != "albedo"}
    if not all(is_finite(layer) or not np.isnan(layer).any() for layer in lighting.values()):
        return replace(sample, truth=truth, omitted=f"The shading of {sample.key}: its true lighting holds NaN.")
    bound = max((percentile(_finite(layer), _LIGHTING_RANK) for layer in lighting.values()), default=0)
    bounded = {name: np.clip(layer, 0, bound) / bound for name, layer in lighting.items() if bound > 0}
    # Aligning would multiply both images by 0, and make any prediction perfect.
    black = [name for name in lighting if name not in bounded or _is_black(bounded[name])]
    omitted = f"The {' and '.join(black)} of {sample.key}: its truth is black." if black else None
    return replace(
        sample, truth=truth | {name: bounded[name] for name in lighting if name not in black}, omitted=omitted
    )


def _is_black(layer: Image) -> bool:
    return not exposure_gain(brightness(layer), np.ones(size_of(layer), bool), 1)


def _by_recipe(sample: Sample, settings: Preparation, size: Size) -> Sample:
    if not sample.hdr:
        return _untonemapped(sample, settings.recipe, size)
    cropping = settings.recipe.size and not (settings.square or settings.long_side)
    return apply_recipe(sample, settings.recipe, None if cropping else size)[0]


def _from_shards(sample: Sample, applied: Recipe, settings: Preparation, size: Size) -> Sample:
    wanted = settings.recipe
    if applied.model_copy(update={"min_valid": wanted.min_valid}) == wanted and size == size_of(sample.image):
        return sample
    colored = wanted.shading == "rgb" or not wanted.white_balance
    if (colored and applied.shading == "grey") or (wanted.true_image and not applied.true_image):
        needed = "--true-image" if wanted.true_image else "--shading rgb"
        raise FlowIIDError(f"These shards lack what this protocol shows. Give the raw data, or convert with {needed}.")
    return _by_recipe(sample, settings, size)


def _untonemapped(sample: Sample, recipe: Recipe, size: Size) -> Sample:
    """The recipe for a scene that is already in display range."""
    sample = _resized(sample, size, "area")
    if "albedo" not in sample.truth:
        raise FlowIIDError(f"{sample.key} has no true albedo, which this protocol needs.")
    mask = sample.mask & (channel_mean(sample.truth["albedo"])[..., 0] >= recipe.min_albedo)
    albedo = masked(sample.truth["albedo"], mask)
    shading = masked(shading_of(diffuse_image(sample), albedo, recipe), mask)
    if recipe.true_image:
        return composed(sample, albedo, shading, mask, masked(sample.image, mask))
    image = np.minimum(albedo * shading, 1) if recipe.white_balance else masked(sample.image, mask)
    return replace(sample, image=image, mask=mask, truth={"albedo": albedo, "shading": shading})


def _with_shading(sample: Sample, settings: Preparation) -> Sample:
    truth = sample.truth
    if settings.shading == "stored":
        return _in_unit_range(sample)
    if "albedo" not in truth or (settings.shading == "given" and "shading" in truth):
        return sample
    diffuse = diffuse_image(sample)
    if settings.shading == "given":
        shading = _ratio(diffuse, truth["albedo"], settings.recipe.min_albedo)
    else:
        shading = masked(_ratio(channel_mean(diffuse), channel_mean(truth["albedo"]), 0), sample.mask)
        shading = np.minimum(shading * np.float32(tonemap_scale(shading, sample.mask, settings.recipe.target)), 1)
    return replace(sample, truth={**truth, "shading": shading})


def _ratio(image: Image, albedo: Image, min_albedo: float) -> Image:
    return np.divide(image, albedo, out=np.zeros_like(image), where=albedo > min_albedo)


def _resized(sample: Sample, size: Size, resampling: str) -> Sample:
    if size == size_of(sample.image):
        return sample
    resize = resize_area if resampling == "area" else resize_antialiased
    truth = {component: resize(layer, size) for component, layer in sample.truth.items()}
    return replace(sample, image=resize(sample.image, size), mask=resize_mask(sample.mask, size, resize), truth=truth)
