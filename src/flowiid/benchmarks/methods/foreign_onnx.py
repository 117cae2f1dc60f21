"""Somebody else's ONNX graph as a method. The names of its outputs say what they are."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from flowiid.benchmarks.methods import Declaration, Method, Predictor, Query, Stated
from flowiid.benchmarks.methods.declared import Stored, declared
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, file_digest
from flowiid.data.sample import Components
from flowiid.imaging.color import channel_mean, masked, percentile
from flowiid.imaging.io import as_image
from flowiid.imaging.resize import resize_bilinear, size_of

_SIDE_MULTIPLE = 16  # enough for a network that halves four times
_FLOOR = 0.004  # of the layer that the image is divided by, as for our own models


def graph_method(path: Path, stated: Stated) -> Method:
    declaration, weights = stated.over(Declaration()), file_digest(path)[:16]
    identity = digest(weights, declaration.plain(), code_digest(_load))
    return Method(declaration, identity, partial(_load, path, declaration), settings={"checkpoint": weights})


def _load(path: Path, declaration: Declaration) -> Predictor:
    from flowiid.models.runtime.onnx_engine import Graph

    graph = Graph(path)

    def run(query: Query) -> Stored:
        height, width = size_of(query.image)
        padded = np.pad(query.image, ((0, -height % _SIDE_MULTIPLE), (0, -width % _SIDE_MULTIPLE), (0, 0)), "symmetric")
        outputs = graph.components(padded.transpose(2, 0, 1)[None])
        layers = {name: as_image(values, f"The {name} of {path}") for name, values in outputs.items()}
        if any(size_of(layer) != size_of(padded) for layer in layers.values()):
            raise FlowIIDError(f"{path} gives another size than its input's. Wrap it in a Python callable.")
        return {name: layer[:height, :width] for name, layer in layers.items()}

    return partial(_predict, declared(run, declaration))


def _predict(network: Predictor, query: Query) -> Components:
    """A graph sees values up to 1, and black outside the mask. One grey layer is enough to know the other."""
    gain = np.float32(1 / max(percentile(query.image[::3, ::3], 99, query.mask[::3, ::3]), 1))
    layers = dict(network(replace(query, image=masked(np.clip(query.image * gain, 1e-8, 1), query.mask))))
    if layers.keys() == {"albedo"} and layers["albedo"].shape[2] == 1:
        shading = channel_mean(query.image) / np.maximum(
            resize_bilinear(layers["albedo"], size_of(query.image)), _FLOOR
        )
        return {"albedo": query.image / np.maximum(shading, 1e-12), "shading": shading}
    if layers.keys() == {"shading"}:
        shading = np.maximum(resize_bilinear(layers["shading"], size_of(query.image)), _FLOOR) / gain
        return {"albedo": query.image / shading, "shading": shading}
    return {name: layer if name == "albedo" else layer / gain for name, layer in layers.items()}
