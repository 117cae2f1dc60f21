"""Reads a prediction that is given in another form: padded, turned, in another channel order, as a logarithm."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from flowiid.imaging.color import Image
from flowiid.imaging.resize import Size, scaled

_TINY = 1e-4  # keeps a reciprocal finite
_MAX_LOG = 40


def _placed(layer: Image, size: Size, centred: bool) -> Image:
    """Cut or extend a layer to `size`, pixel for pixel. What a crop has lost takes the nearest value."""
    for axis, length in enumerate(size):
        spare = layer.shape[axis] - length
        start = int(spare / 2) if centred else 0
        layer = layer.take(np.arange(start, start + length), axis, mode="clip")
    return layer


def _unboxed(layer: Image, size: Size, centred: bool) -> Image:
    """The whole image was scaled to fit, and the rest padded."""
    return _placed(layer, scaled(size, min(layer.shape[0] / size[0], layer.shape[1] / size[1])), centred)


def _unzoomed(layer: Image, size: Size) -> Image:
    """The image was scaled to fill, and its middle kept."""
    return _placed(layer, scaled(size, max(layer.shape[0] / size[0], layer.shape[1] / size[1])), True)


# Each takes one layer and the input's size. Turning comes first, so that sizes can be compared.
TURNS: dict[str, Callable[[Image, Size], Image]] = {
    "transposed": lambda layer, _: layer.transpose(1, 0, 2),
    "upside-down": lambda layer, _: layer[::-1],
    "mirrored": lambda layer, _: layer[:, ::-1],
    "turned-left": lambda layer, _: np.rot90(layer, -1),
    "turned-right": lambda layer, _: np.rot90(layer, 1),
}
FRAMINGS: dict[str, Callable[[Image, Size], Image]] = {
    "padded": lambda layer, size: _placed(layer, size, False),
    "padded-around": lambda layer, size: _placed(layer, size, True),
    "padded-before": lambda layer, size: _placed(layer[::-1, ::-1], size, False)[::-1, ::-1],
    "cropped": lambda layer, size: _placed(layer, size, False),
    "cropped-around": lambda layer, size: _placed(layer, size, True),
    "letterboxed": lambda layer, size: _unboxed(layer, size, False),
    "letterboxed-around": lambda layer, size: _unboxed(layer, size, True),
    "zoomed": _unzoomed,
}
# The components that each changes, and how. `signed` comes before the colour space, and the others after it.
VALUES: dict[str, tuple[Collection[str], Callable[[Image], Image]]] = {
    "signed": (("albedo", "shading", "residual"), lambda layer: (layer + 1) / 2),
    "bgr": (("albedo", "shading", "residual"), lambda layer: layer[..., ::-1]),
    "log": (("albedo", "shading"), lambda layer: np.exp(np.minimum(layer, _MAX_LOG))),
    "log-albedo": (("albedo",), lambda layer: np.exp(np.minimum(layer, _MAX_LOG))),
    "log-shading": (("shading",), lambda layer: np.exp(np.minimum(layer, _MAX_LOG))),
    "inverse-shading": (("shading",), lambda layer: np.maximum(1 / np.maximum(layer, _TINY) - 1, 0)),
    "reciprocal-shading": (("shading",), lambda layer: 1 / np.maximum(layer, _TINY)),
}
SWAPPED = {"albedo": "shading", "shading": "albedo", "residual": "residual"}


def read_as(forms: Collection[str], component: str, layer: Image, size: Size) -> Image:
    """Return one layer as it is meant, for an input of `size`."""
    for name, arrange in (TURNS | FRAMINGS).items():
        if name in forms:
            layer = arrange(layer, size)
    for name, (components, change) in VALUES.items():
        if name in forms and component in components:
            layer = change(layer)
    return np.ascontiguousarray(layer)


def possible_framings(given: Size, size: Size) -> Iterator[str]:
    """Yield the framings that could have made a layer of the `given` size from an input of `size`."""
    if given == size:
        return
    if given[0] >= size[0] and given[1] >= size[1]:
        yield from ("padded", "padded-around", "padded-before")
    if given[0] <= size[0] and given[1] <= size[1]:
        yield from ("cropped", "cropped-around")
    if abs(given[0] * size[1] - given[1] * size[0]) > max(*given, *size):  # by more than rounding
        yield from ("letterboxed", "letterboxed-around", "zoomed")
