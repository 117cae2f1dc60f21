"""Finds the components in whatever a callable or a network returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from flowiid.benchmarks.methods.declaration import OutputNames
from flowiid.common.errors import FlowIIDError, some
from flowiid.data.sample import COMPONENTS, Components
from flowiid.imaging.color import Image, channel_mean
from flowiid.imaging.resize import resize_bilinear, size_of

_FLOOR = 0.004  # of the layer that the image is divided by, as for our own models
_DECLARE = "declare its `outputs`, such as [albedo] or {albedo: NAME}"


def by_component(returned: Any, outputs: OutputNames, key: str) -> dict[str, Any]:
    fields = getattr(returned, "_fields", ())  # of a named tuple
    if fields and set(fields) <= set(COMPONENTS):
        returned = returned._asdict()
    if isinstance(returned, Mapping):
        given = {str(name): layer for name, layer in returned.items()}
        names = outputs if isinstance(outputs, dict) else dict(zip(outputs or given, outputs or given, strict=True))
    else:
        values = list(returned) if isinstance(returned, tuple | list) else [returned]
        given = {str(at): layer for at, layer in enumerate(values)} | dict(zip(fields, values, strict=False))
        order = outputs or COMPONENTS[: max(len(values), 2)]
        if not isinstance(order, dict) and len(order) != len(values):
            what = f"{len(values)} values" if len(values) != 1 else f"one {type(values[0]).__name__}"
            raise FlowIIDError(f"For {key} it returned {what}. Return ({', '.join(order)}) or a dict, or {_DECLARE}.")
        names = order if isinstance(order, dict) else {component: str(at) for at, component in enumerate(order)}
    if unknown := [name for name in names if name not in COMPONENTS]:
        known = ", ".join(COMPONENTS)
        raise FlowIIDError(f"For {key} it returned {unknown[0]}, which is not one of: {known}. Omit it, or {_DECLARE}.")
    if absent := [name for name in names.values() if name not in given]:
        raise FlowIIDError(f"For {key} it returned no {absent[0]}, but only: {some(given)}.")
    return {component: given[name] for component, name in names.items() if given[name] is not None}


def completed(layers: Components, image: Image) -> Components:
    """A network that gives a shading alone, or a grey albedo alone, leaves the other layer to a division."""
    if layers.keys() == {"albedo"} and layers["albedo"].shape[2] == 1:
        shading = channel_mean(image) / np.maximum(resize_bilinear(layers["albedo"], size_of(image)), _FLOOR)
        return {"albedo": image / np.maximum(shading, 1e-12), "shading": shading}
    if layers.keys() == {"shading"} and layers["shading"].min() >= 0:  # if not, it is in a form that is yet to be named
        shading = np.maximum(resize_bilinear(layers["shading"], size_of(image)), _FLOOR)
        return {"albedo": image / shading, "shading": shading}
    return layers
