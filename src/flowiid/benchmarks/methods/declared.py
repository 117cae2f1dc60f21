"""Honours what a method declares of its input and its outputs. Every kind of method goes through here."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowiid.benchmarks.forms import SWAPPED, read_as
from flowiid.benchmarks.methods import Declaration, Predictor, Query
from flowiid.common.errors import FlowIIDError
from flowiid.data.sample import Components
from flowiid.imaging.color import ColorSpace, Image, in_space, linearised
from flowiid.imaging.io import to_linear
from flowiid.imaging.resize import Size, size_of

Stored = Mapping[str, NDArray[Any]]  # H×W×C by component, as the method gave them: floats, or 8- or 16-bit codes


def declared(run: Callable[[Query], Stored], declaration: Declaration) -> Predictor:
    """Return a predictor that is linear on both sides."""
    seen = declaration.input_space or declaration.color_space or "linear"

    def predict(query: Query) -> Components:
        lights = [in_space(light, seen) for light in query.lights]
        given = run(replace(query, image=in_space(query.image, seen), lights=lights))
        return as_meant(given, declaration, size_of(query.image), seen, lambda part: f"The {part} of {query.key}")

    return predict


def as_meant(
    given: Stored, declaration: Declaration, size: Size, seen: ColorSpace, origin: Callable[[str], object]
) -> Components:
    """Return linear components. `seen` is the colour space of the method's input, and `origin` names a component."""
    layers = {}
    for stored_as, values in given.items():
        component = SWAPPED[stored_as] if "swapped" in declaration.form else stored_as
        space = declaration.space_of(component)
        if space is None and (values.dtype.kind != "f" or seen != "linear"):
            what = f"was made from {seen} inputs" if values.dtype.kind == "f" else f"is {8 * values.itemsize}-bit"
            raise FlowIIDError(
                f"{origin(stored_as)} {what}, and its colour space is unknown. Say whether it is linear, srgb or "
                "gamma2.2: with --color-space, or as output_space in its method.yaml or `declare`."
            )
        layer = _linear(values, space or "linear", "signed" in declaration.form, origin(stored_as))
        layers[component] = read_as(set(declaration.form) - {"signed"}, component, layer, size)
    return layers


def _linear(values: NDArray[Any], space: ColorSpace, signed: bool, origin: object) -> Image:
    if values.dtype.kind != "f":
        return to_linear(values, space, origin)
    values = values.astype(np.float32, copy=False)
    return linearised(read_as(["signed"], "albedo", values, size_of(values)) if signed else values, space)
