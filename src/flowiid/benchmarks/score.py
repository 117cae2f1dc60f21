"""The second step of a benchmark: scores predictions under a protocol, wherever they came from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from flowiid.benchmarks.metrics import get_metric
from flowiid.benchmarks.metrics.pair import Judged, Meaningless, Measured, Pair, Relit
from flowiid.benchmarks.metrics.views import viewed
from flowiid.benchmarks.protocol import Measure, Preparation, Protocol
from flowiid.common.errors import FlowIIDError, describe_failure
from flowiid.data.sample import Components, Sample
from flowiid.imaging.color import Image, Mask, as_rgb, channel_mean
from flowiid.imaging.resize import resize_bilinear, size_of

Score = tuple[str, str, str, str, float]  # sample, scene, component, metric, value


def conform(prediction: Image, truth: Image, settings: Preparation) -> Image:
    """Bring a prediction to the truth's size and channels."""
    image = resize_bilinear(prediction.astype(truth.dtype, copy=False), size_of(truth))
    image = as_rgb(image) if truth.shape[2] == 3 else channel_mean(image)
    return np.clip(image, 0, 1) if settings.clip_predictions else image


def pairs_of(sample: Sample, prediction: Components, settings: Preparation) -> dict[str, Pair]:
    """Pair each component that has both a truth and a prediction."""
    pairs, scored = {}, _eroded(sample.mask, settings.erode)
    for component in sample.truth.keys() & prediction.keys():
        truth, mask = sample.truth[component], scored
        if component == "shading" and settings.max_shading:
            mask = mask & (truth < settings.max_shading).all(axis=2)
        if component == "albedo" and settings.skip_black_albedo:
            mask = mask & (channel_mean(truth)[..., 0] > 0)
        pairs[component] = pair_of(truth, prediction[component], mask, settings)
    return pairs


def _eroded(mask: Mask, reach: int) -> Mask:
    """All that lies beyond the image counts as outside."""
    if not reach:
        return mask
    square = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    return cv2.erode(mask.astype(np.uint8), square, borderType=cv2.BORDER_CONSTANT, borderValue=0) > 0


def pair_of(truth: Image, prediction: Image, mask: Mask, settings: Preparation) -> Pair:
    return Pair(*map(_read_only, (truth, conform(prediction, truth, settings), mask)))


def _read_only(values: np.ndarray) -> np.ndarray:
    """So that one metric cannot change what the next one sees."""
    (view := values.view()).flags.writeable = False
    return view


def pool_albedo(
    view: str, samples: Sequence[Sample], predictions: Sequence[Components], settings: Preparation
) -> tuple[Sample, Components]:
    """Return a view's lights as one sample, and the albedo that its mean image and mean predicted shading give."""
    shadings = []
    for sample, prediction in zip(samples, predictions, strict=True):
        if "shading" not in prediction:
            raise FlowIIDError(f"It gives no shading for {sample.key}, and this protocol derives albedo from shading.")
        shadings.append(conform(prediction["shading"], sample.image[..., :1], settings))
    image, shading = np.mean([sample.image for sample in samples], axis=0), np.mean(shadings, axis=0)
    albedo = np.clip(image / np.maximum(shading, 1e-8), 0, 1)
    return replace(samples[0], key=view, image=image), {"albedo": albedo}


def score(sample: Sample, prediction: Components, pairs: Mapping[str, Pair], protocol: Protocol) -> list[Score]:
    given: dict[str, Mapping[str, Any]] = {"truth": pairs}
    if "albedo" in prediction and sample.judgements is not None and len(sample.judgements.weights):
        given["judgements"] = {"albedo": Judged(prediction["albedo"], sample.judgements, size_of(sample.image))}
    if "albedo" in prediction and sample.patches is not None:
        given["patches"] = {"albedo": Measured(prediction["albedo"], sample.patches)}
    return _scores(sample.key, sample.scene, given, protocol)


def score_lights(
    view: str, samples: Sequence[Sample], predictions: Sequence[Components], protocol: Protocol
) -> tuple[list[Score], str | None]:
    """Return the figures that compare a view's lights, and why they earn no rank, if they do not."""
    if len(samples) < 2 or "albedo" not in predictions[0]:
        return [], None
    if len({sample.mask.shape for sample in samples}) > 1:
        raise FlowIIDError(f"The lights of {view} differ in size, so they cannot be compared.")
    albedos = [conform(given["albedo"], samples[0].image, protocol.prepare) for given in predictions]
    relit = Relit(albedos, np.all([sample.mask for sample in samples], axis=0))
    try:
        scores = _scores(view, samples[0].scene, {"lights": {"albedo": relit}}, protocol)
    except Meaningless as reason:
        names = [name for name, measure in protocol.metrics.items() if get_metric(measure.definition).given == "lights"]
        return [(view, samples[0].scene, "albedo", name, 0.0) for name in names], str(reason)
    blind = _all_equal(albedos) and not _all_equal([sample.image for sample in samples])
    return scores, "ignores the image" if blind else None


def _all_equal(images: Sequence[Image]) -> bool:
    return all(np.array_equal(images[0], other) for other in images[1:])


def _scores(key: str, scene: str, given: Mapping[str, Mapping[str, Any]], protocol: Protocol) -> list[Score]:
    scores: list[Score] = []
    for name, measure in protocol.metrics.items():
        values = figures_of(measure, given.get(get_metric(measure.definition).given, {}), name, key)
        if protocol.average == "geometric" and min(values.values(), default=0) < 0:
            raise FlowIIDError(f"{key} has a negative {name}, and a geometric mean needs none to be.")
        scores += [(key, scene, part, name, values[part]) for part in measure.components if part in values]
    return scores


def figures_of(measure: Measure, given: Mapping[str, Any], name: str, key: str) -> dict[str, float]:
    needed = {*measure.components, *(("albedo", "shading") if "both" in measure.components else ())}
    function, values = get_metric(measure.definition).function, {}
    for part in needed & given.keys():
        try:
            values[part] = float(function(viewed(given[part], measure.view_of(part)), **measure.options))
        except Meaningless:
            raise
        except ValueError as error:
            raise FlowIIDError(f"{key} has no {name}: {error}.") from error
        except Exception as error:  # anybody's code
            raise FlowIIDError(f"The metric {measure.definition}: {describe_failure(error, f'on {key}')}") from error
        if not math.isfinite(values[part]):
            raise FlowIIDError(f"The {name} of {key} is {values[part]}, which cannot be averaged.")
    if {"albedo", "shading"} <= values.keys():
        values["both"] = (values["albedo"] + values["shading"]) / 2
    return values
