"""A Python callable as a method."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from flowiid.benchmarks.methods import Declaration, Method, Query
from flowiid.benchmarks.methods.identity import callable_state
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.data.sample import COMPONENTS, Components
from flowiid.imaging.color import linear_to_srgb, srgb_to_linear
from flowiid.imaging.io import as_image, to_linear

Function = TypeVar("Function", bound=Callable[..., Any])


def declare(**facts: Any) -> Callable[[Function], Function]:
    """Attach a `Declaration` to a callable: `@declare(color_space="srgb", trained_on=["Hypersim"], version="1")`."""

    def attach(function: Function) -> Function:
        function.flowiid = declaration = Declaration.parse(facts, "declare()")  # type: ignore[attr-defined]
        if declaration.version:
            code_digest(function)  # reads its module now, while the file is still the code that runs
        return function

    return attach


def function_method(function: Any, reference: str | None = None) -> Method:
    """`reference` is the `module:name` that it was imported by, if any."""
    if not callable(function):
        raise FlowIIDError(f"It is a {type(function).__name__}, not a callable.")
    declaration, identity = getattr(function, "flowiid", Declaration()), None
    if declaration.version:
        code = code_digest(function, reference, _call)
        identity = digest(reference or callable_state(function), code, declaration.plain())
    return Method(declaration, identity, lambda: partial(_call, function, declaration))


def _call(function: Callable[..., Any], declaration: Declaration, query: Query) -> Components:
    srgb = declaration.color_space == "srgb"
    # Copies, since a method that works in place must not change the truth or the next sample's lights.
    image, *lights = (linear_to_srgb(image) if srgb else image.copy() for image in (query.image, *query.lights))
    arguments = [image, query.mask.copy(), lights] if declaration.multi_image else [image, query.mask.copy()]
    layers = {}
    for component, layer in _by_component(function(*arguments), query.key).items():
        origin = f"The {component} of {query.key}"
        values = as_image(np.asarray(layer), origin)
        linear = to_linear(values, declaration.color_space, origin)
        layers[component] = srgb_to_linear(linear) if srgb and values.dtype.kind == "f" else linear
    return layers


def _by_component(returned: object, key: str) -> dict[str, Any]:
    if isinstance(returned, tuple | list) and len(returned) in (2, 3):
        returned = dict(zip(COMPONENTS, returned, strict=False))
    if not isinstance(returned, Mapping):
        raise FlowIIDError(
            f"For {key} it returned {type(returned).__name__}. Return (albedo, shading), or a dict of components."
        )
    if unknown := [name for name in returned if name not in COMPONENTS]:
        raise FlowIIDError(f"For {key} it returned {unknown[0]}, which is not one of: {', '.join(COMPONENTS)}.")
    return {component: layer for component, layer in returned.items() if layer is not None}
