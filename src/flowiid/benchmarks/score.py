"""The second step of a benchmark: scores predictions under a protocol, wherever they came from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from flowiid.benchmarks.metrics import get_metric
from flowiid.benchmarks.metrics.pair import Judged, Pair
from flowiid.benchmarks.protocol import Measure, Preparation, Protocol
from flowiid.common.errors import FlowIIDError, describe_failure
from flowiid.data.sample import Components, Sample
from flowiid.imaging.color import Image, Mask, as_rgb, channel_mean
from flowiid.imaging.resize import resize_bilinear, size_of

Score = tuple[str, str, str, str, float]  # sample, scene, component, metric, value


def conform(prediction: Image, truth: Image, settings: Preparation) -> Image:
    """Bring a prediction to the truth's size and channels."""
    image = resize_bilinear(prediction, size_of(truth))
    image = as_rgb(image) if truth.shape[2] == 3 else channel_mean(image)
    return np.clip(image, 0, 1) if settings.clip_predictions else image


def pairs_of(sample: Sample, prediction: Components, settings: Preparation) -> dict[str, Pair]:
    """Pair each component that has both a truth and a prediction."""
    pairs = {}
    for component in sample.truth.keys() & prediction.keys():
        truth, mask = sample.truth[component], sample.mask
        if component == "shading" and settings.max_shading:
            mask = mask & (truth < settings.max_shading).all(axis=2)
        pairs[component] = pair_of(truth, prediction[component], mask, settings)
    return pairs


def pair_of(truth: Image, prediction: Image, mask: Mask, settings: Preparation) -> Pair:
    return Pair(*map(_read_only, (truth, conform(prediction, truth, settings), mask)))


def _read_only(values: np.ndarray) -> np.ndarray:
    """So that one metric cannot change what the next one sees."""
    (view := values.view()).flags.writeable = False
    return view


def pool_albedo(
    samples: Sequence[Sample], predictions: Sequence[Components], settings: Preparation
) -> tuple[Sample, Components]:
    """Return a scene as one sample, and the albedo that its mean image and mean predicted shading give."""
    shadings = []
    for sample, prediction in zip(samples, predictions, strict=True):
        if "shading" not in prediction:
            raise FlowIIDError(f"It gives no shading for {sample.key}, and this protocol derives albedo from shading.")
        shadings.append(conform(prediction["shading"], sample.image[..., :1], settings))
    image, shading = np.mean([sample.image for sample in samples], axis=0), np.mean(shadings, axis=0)
    albedo = np.clip(image / np.maximum(shading, 1e-8), 0, 1)
    return replace(samples[0], key=samples[0].scene, image=image), {"albedo": albedo}


def score(sample: Sample, prediction: Components, pairs: Mapping[str, Pair], protocol: Protocol) -> list[Score]:
    judged = {}
    if "albedo" in prediction and sample.judgements is not None and len(sample.judgements.weights):
        judged["albedo"] = Judged(conform(prediction["albedo"], sample.image, protocol.prepare), sample.judgements)
    scores: list[Score] = []
    for name, measure in protocol.metrics.items():
        values = figures_of(measure, judged if get_metric(measure.definition).judged else pairs, name, sample.key)
        if protocol.average == "geometric" and min(values.values(), default=0) < 0:
            raise FlowIIDError(f"{sample.key} has a negative {name}, and a geometric mean needs none to be.")
        scores += [
            (sample.key, sample.scene, part, name, values[part]) for part in measure.components if part in values
        ]
    return scores


def figures_of(measure: Measure, given: Mapping[str, Pair | Judged], name: str, key: str) -> dict[str, float]:
    needed = {*measure.components, *(("albedo", "shading") if "both" in measure.components else ())}
    function, values = get_metric(measure.definition).function, {}
    for part in needed & given.keys():
        try:
            values[part] = float(function(given[part], **measure.options))
        except ValueError as error:
            raise FlowIIDError(f"{key} has no {name}: {error}.") from error
        except Exception as error:  # anybody's code
            raise FlowIIDError(f"The metric {measure.definition}: {describe_failure(error, f'on {key}')}") from error
        if not math.isfinite(values[part]):
            raise FlowIIDError(f"The {name} of {key} is {values[part]}, which cannot be averaged.")
    if {"albedo", "shading"} <= values.keys():
        values["both"] = (values["albedo"] + values["shading"]) / 2
    return values
