"""Honours what a method declares of its input and its outputs. Every kind of method goes through here."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowiid.benchmarks.forms import SWAPPED, read_as
from flowiid.benchmarks.methods import Predictor, Query
from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.common.errors import FlowIIDError, NotOnThisMachine
from flowiid.common.hashes import path_digest
from flowiid.data.sample import Components
from flowiid.imaging.color import ColorSpace, Image, in_space, linearised
from flowiid.imaging.io import to_linear
from flowiid.imaging.resize import Size, padded, size_of, unpadded

# A tenth of an encoded layer lies this far outside [0, 1] only if it has another range.
_TAILS, _FAR_BELOW, _FAR_ABOVE = (10, 90), 0.4, 30

Stored = Mapping[str, NDArray[Any]]  # H×W×C by component, as the method gave them: floats, or 8- or 16-bit codes


def declared(run: Callable[[Query], Stored], declaration: Declaration, side_multiple: int = 1) -> Predictor:
    """Return a predictor that is linear on both sides. `side_multiple` holds unless another is declared."""
    seen, multiple = declaration.seen_space, declaration.side_multiple or side_multiple

    def predict(query: Query) -> Components:
        shown = as_shown(query, declaration, side_multiple)
        layers = as_meant(
            run(shown), declaration, size_of(shown.image), seen, lambda part: f"The {part} of {query.key}"
        )
        return {name: unpadded(layer, size_of(query.image), multiple) for name, layer in layers.items()}

    return predict


def as_shown(query: Query, declaration: Declaration, side_multiple: int) -> Query:
    multiple = declaration.side_multiple or side_multiple
    image, *lights = (padded(in_space(x, declaration.seen_space), multiple) for x in (query.image, *query.lights))
    return Query(query.key, image, padded(query.mask, multiple), lights)


def file_hashes(declaration: Declaration) -> list[str]:
    for path in declaration.files:
        if not path.expanduser().exists():
            raise NotOnThisMachine(f"It declares the file {path}, which does not exist.")
    return [path_digest(path.expanduser()) for path in declaration.files]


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
        if space not in (None, "linear") and component != "residual" and not {"signed", "as-is"} & {*declaration.form}:
            _require_encoded(values, space, origin(stored_as))
        layer = _linear(values, space or "linear", "signed" in declaration.form, origin(stored_as))
        layers[component] = read_as(set(declaration.form) - {"signed"}, component, layer, size)
    return layers


def _require_encoded(values: NDArray[Any], space: str | None, origin: object) -> None:
    """Decoding would hide these faults from the check that follows."""
    if values.dtype.kind != "f":
        return
    low, high = np.percentile(values[::4, ::4], _TAILS)
    if low < -_FAR_BELOW:
        raise FlowIIDError(f"{origin} is {space}, and looks scaled to [−1, 1]. Mend it, or declare `form: [signed]`.")
    if high > _FAR_ABOVE:
        raise FlowIIDError(
            f"{origin} is {space}, and looks scaled to [0, 255]. Divide it by 255, or save it as 8 bits."
        )


def _linear(values: NDArray[Any], space: ColorSpace, signed: bool, origin: object) -> Image:
    if values.dtype.kind != "f":
        return to_linear(values, space, origin)
    values = values.astype(np.float32, copy=False)
    return linearised(read_as(["signed"], "albedo", values, size_of(values)) if signed else values, space)
