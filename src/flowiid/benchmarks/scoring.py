"""Scores one sample's prediction under a protocol."""

from dataclasses import replace

import numpy as np

from flowiid.benchmarks import metrics
from flowiid.benchmarks.method import Prediction
from flowiid.benchmarks.metrics import Pair
from flowiid.benchmarks.protocol import Preparation, Protocol
from flowiid.common.errors import FlowIIDError
from flowiid.data.sample import Sample
from flowiid.imaging.color import Image, as_rgb, channel_mean
from flowiid.imaging.resize import resize_bilinear, size_of

Score = tuple[str, str, str, str, float]  # sample, scene, component, metric, value


def conform(prediction: Image, truth: Image, settings: Preparation) -> Image:
    """Bring a prediction to the truth's size and channels."""
    image = resize_bilinear(prediction, size_of(truth))
    image = as_rgb(image) if truth.shape[2] == 3 else channel_mean(image)
    return np.clip(image, 0, 1) if settings.clip_predictions else image


def pairs_of(sample: Sample, prediction: Prediction, settings: Preparation) -> dict[str, Pair]:
    """Pair each component that has both a truth and a prediction."""
    pairs = {}
    for component, truth, predicted in zip(
        Prediction._fields, (sample.albedo, sample.shading), prediction, strict=True
    ):
        if truth is not None and predicted is not None:
            mask = sample.mask
            if component == "shading" and settings.max_shading:
                mask = mask & (truth < settings.max_shading).all(axis=2)
            pairs[component] = Pair(truth, conform(predicted, truth, settings), mask)
    return pairs


def pool_albedo(
    samples: list[Sample], predictions: list[Prediction], settings: Preparation
) -> tuple[Sample, Prediction]:
    """Return a scene as one sample, and the albedo that its mean image and mean predicted shading give."""
    shadings = []
    for sample, prediction in zip(samples, predictions, strict=True):
        if prediction.shading is None:
            raise FlowIIDError(f"It gives no shading for {sample.key}, and this protocol derives albedo from shading.")
        shadings.append(conform(prediction.shading, sample.image[..., :1], settings))
    image, shading = np.mean([sample.image for sample in samples], axis=0), np.mean(shadings, axis=0)
    albedo = np.clip(image / np.maximum(shading, 1e-8), 0, 1)
    return replace(samples[0], key=samples[0].scene, image=image, shading=None), Prediction(albedo, None)


def score(sample: Sample, prediction: Prediction, pairs: dict[str, Pair], protocol: Protocol) -> list[Score]:
    scores: list[Score] = []
    for name, metric in protocol.metrics.items():
        values = {}
        if metric.definition != "whdr":
            needed = {"albedo", "shading"} if "both" in metric.components else set(metric.components)
            function = getattr(metrics, metric.definition)
            try:
                values = {part: function(pair, **metric.options) for part, pair in pairs.items() if part in needed}
            except ValueError as error:
                raise FlowIIDError(f"{sample.key} has no {name}: {error}.") from error
        elif prediction.albedo is not None and sample.judgements is not None and len(sample.judgements.weights):
            albedo = conform(prediction.albedo, sample.image, protocol.prepare)
            values["albedo"] = metrics.whdr(albedo, sample.judgements, **metric.options)
        if len(values) == 2:
            values["both"] = (values["albedo"] + values["shading"]) / 2
        scores += [(sample.key, sample.scene, part, name, values[part]) for part in metric.components if part in values]
    return scores
