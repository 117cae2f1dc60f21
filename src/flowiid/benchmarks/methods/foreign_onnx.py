"""Somebody else's ONNX graph as a method. Unless it declares its outputs, their names say what they are."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from flowiid.benchmarks.methods import Method, Predictor, Query
from flowiid.benchmarks.methods.adapter import Stored, declared, file_hashes
from flowiid.benchmarks.methods.declaration import Declaration, OutputNames, Stated
from flowiid.benchmarks.methods.returned import by_component, completed
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest
from flowiid.common.hashes import path_digest
from flowiid.data.sample import Components
from flowiid.imaging.color import masked, percentile
from flowiid.imaging.io import as_image
from flowiid.imaging.layer_names import LAYER_NAMES

_SIDE_MULTIPLE = 16  # enough for a network that halves four times


def graph_method(path: Path, stated: Stated) -> Method:
    declaration, weights = stated.over(Declaration()), digest([path_digest(file) for file in _files_of(path)])
    identity = digest(weights, declaration.behaviour(), file_hashes(declaration), code_digest(_load))
    return Method(declaration, identity, partial(_load, path, declaration), settings={"checkpoint": weights})


def _files_of(path: Path) -> list[Path]:
    """Torch's exporter puts the weights in a second file."""
    import onnx

    graph = onnx.load(path, load_external_data=False).graph
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    return [path, *(path.parent / name for name in sorted(names))]


def _load(path: Path, declaration: Declaration) -> Predictor:
    from flowiid.models.runtime.onnx_engine import Graph

    graph = Graph(path)
    outputs = declaration.outputs or _by_name(graph.outputs, path)

    def run(query: Query) -> Stored:
        values = graph.run(query.image.transpose(2, 0, 1)[None])
        if not outputs and (len(values) > 1 or values[0].shape[:-2] != (1, 1)):
            raise FlowIIDError(
                f"{path} gives {some(graph.outputs)}, which is no 1×1×H×W shading. Name its outputs albedo and "
                "shading, or declare them as `outputs` in a method file."
            )
        returned = dict(zip(graph.outputs, values, strict=True)) if isinstance(outputs, dict) and outputs else values
        layers = by_component(returned, outputs or ["shading"], query.key)
        return {name: as_image(layer, f"The {name} of {path}") for name, layer in layers.items()}

    return partial(_predict, declared(run, declaration, _SIDE_MULTIPLE))


def _predict(network: Predictor, query: Query) -> Components:
    """A graph sees values up to 1, and black outside the mask."""
    gain = np.float32(1 / max(percentile(query.image[::3, ::3], 99, query.mask[::3, ::3]), 1))
    layers = network(replace(query, image=masked(np.clip(query.image * gain, 1e-8, 1), query.mask)))
    return {name: x if name == "albedo" else x / gain for name, x in completed(layers, query.image * gain).items()}


def _component(output: str) -> str | None:
    """Of an output called `reflectance`, `pred_albedo` or `outShading`."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", output).lower())
    return next(
        (LAYER_NAMES[word] for word in words if word in LAYER_NAMES and (len(word) > 1 or len(words) == 1)), None
    )


def _by_name(names: list[str], path: Path) -> OutputNames:
    outputs: dict[Any, str] = {}
    for component in filter(None, dict.fromkeys(map(_component, names))):
        candidates = [component] if component in names else [name for name in names if _component(name) == component]
        if len(candidates) > 1:
            raise FlowIIDError(f"Any of {some(candidates)} may be the {component} of {path}. Declare its `outputs`.")
        outputs[component] = candidates[0]
    return outputs
