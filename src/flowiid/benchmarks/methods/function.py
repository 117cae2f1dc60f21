"""A Python callable as a method."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from flowiid.benchmarks.method import Declaration, Method, Prediction, Query
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.imaging.color import linear_to_srgb, srgb_to_linear
from flowiid.imaging.io import as_image, to_linear

Function = TypeVar("Function", bound=Callable[..., Any])


def declare(**facts: Any) -> Callable[[Function], Function]:
    """Attach a `Declaration` to a callable: `@declare(color_space="srgb", trained_on=["Hypersim"], version="1")`."""

    def attach(function: Function) -> Function:
        function.flowiid = Declaration.parse(facts, "declare()")  # type: ignore[attr-defined]
        return function

    return attach


def function_method(name: str, function: Callable[..., Any]) -> Method:
    if not callable(function):
        raise FlowIIDError(f"It is a {type(function).__name__}, not a callable.")
    declaration = getattr(function, "flowiid", Declaration())
    # The name counts too: closures of one function, or instances of one class, look alike.
    identity = [getattr(function, part, None) for part in ("__module__", "__qualname__")]
    fingerprint = digest(name, identity, declaration.plain()) if declaration.version else None
    return Method(name, declaration, fingerprint, lambda: partial(_call, function, declaration))


def _call(function: Callable[..., Any], declaration: Declaration, query: Query) -> Prediction:
    srgb = declaration.color_space == "srgb"
    # Copies, since a method that works in place must not change what the next one sees.
    image, *lights = (linear_to_srgb(image) if srgb else image.copy() for image in (query.image, *query.lights))
    result = (
        function(image, query.mask.copy(), lights) if declaration.multi_image else function(image, query.mask.copy())
    )
    if isinstance(result, Mapping):
        result = result.get("albedo"), result.get("shading")
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise FlowIIDError(
            f"For {query.key} it returned {type(result).__name__}. Return (albedo, shading); either may be None."
        )
    layers = []
    for component, layer in zip(Prediction._fields, result, strict=True):
        if layer is not None:
            origin = f"The {component} of {query.key}"
            values = as_image(np.array(layer), origin)
            layer = to_linear(values, declaration.color_space, origin)
            layer = srgb_to_linear(layer) if srgb and values.dtype.kind == "f" else layer
        layers.append(layer)
    return Prediction(*layers)
