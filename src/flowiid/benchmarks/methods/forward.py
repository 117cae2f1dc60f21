"""Runs a user's torch module on images: one at a time, or in batches where that is faster."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from flowiid.benchmarks.methods import Batching, Query
from flowiid.benchmarks.methods.adapter import Stored, as_shown, declared
from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.benchmarks.methods.returned import by_component, completed
from flowiid.common.errors import FlowIIDError
from flowiid.imaging.color import Image, as_planes

if TYPE_CHECKING:
    from torch import Tensor, nn

_SIDE_MULTIPLE = 32  # enough for a network that halves five times
_ROUNDING = 1e-4  # of a layer's largest value: what another order of sums explains
BATCHING_DEVICES = {"cuda"}  # on a CPU, a batch falls out of the cache and is no faster


def torch_predictor(network: "nn.Module", declaration: Declaration) -> Batching:
    forward = _Forward(network, declaration)
    predict = declared(forward, declaration, _SIDE_MULTIPLE)
    return Batching(lambda query: completed(predict(query), query.image), forward.prepare)


class _Forward:
    def __init__(self, network: "nn.Module", declaration: Declaration) -> None:
        import torch

        self.network, self.declaration = network, declaration
        self.like = next(network.parameters(), torch.zeros(()))
        self.may_batch, self.checked = self.like.device.type in BATCHING_DEVICES, False
        self.ready: dict[str, Stored] = {}

    def __call__(self, query: Query) -> Stored:
        return self.ready.pop(query.key, None) or self._run([query])[0]

    def prepare(self, queries: list[Query]) -> float:
        started = time.perf_counter()
        shown = (as_shown(query, self.declaration, _SIDE_MULTIPLE) for query in queries if self.may_batch)
        for batch in (list(group) for _, group in groupby(shown, lambda query: query.image.shape)):
            if self.may_batch and len(batch) > 1:
                self._try_batch(batch)
        return time.perf_counter() - started

    def _try_batch(self, batch: list[Query]) -> None:
        """A module may mix a batch's images, or draw noise by their places in it. It then gets them one at a time."""
        try:
            layers = self._run(batch)
            self.may_batch = self.checked or all(_alike(layers[at], self._run([batch[at]])[0]) for at in (0, -1))
        except Exception:  # out of memory, or written for one image. Any other fault shows again then
            self.may_batch = False
        if self.may_batch:
            self.checked = True
            self.ready.update(zip((query.key for query in batch), layers, strict=True))

    def _run(self, batch: Sequence[Query]) -> list[Stored]:
        import torch

        planes, outputs, key = [as_planes(query.image) for query in batch], self.declaration.outputs, batch[0].key
        images = torch.from_numpy(np.stack(planes) if planes[1:] else planes[0][None]).to(self.like)
        with _evaluating(self.network, self.like.device):
            returned = self.network(images)
        if isinstance(returned, torch.Tensor) and isinstance(outputs, list) and outputs[1:]:
            returned = _split(returned, outputs)
        layers = by_component(returned, outputs, key)
        arrays = {name: _as_arrays(layer, len(batch), f"The {name} of {key}") for name, layer in layers.items()}
        return [{name: images[at] for name, images in arrays.items()} for at in range(len(batch))]


def _alike(first: Stored, second: Stored) -> bool:
    return all(np.abs(first[name] - layer).max() <= _ROUNDING * np.abs(layer).max() for name, layer in second.items())


@contextmanager
def _evaluating(network: "nn.Module", device: Any) -> Iterator[None]:
    """Every image meets the same random numbers, and full float32. The caller's generator and modes are restored."""
    import torch

    modes = {part: part.training for part in network.modules()}
    try:
        with (
            torch.no_grad(),
            torch.random.fork_rng(devices=[device] if device.type == "cuda" else []),
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        ):
            torch.default_generator.manual_seed(0)
            if device.type == "cuda":
                torch.cuda.default_generators[device.index].manual_seed(0)
            network.eval()
            yield
    finally:
        for part, training in modes.items():
            part.training = training


def _split(stacked: "Tensor", components: list[Any]) -> "tuple[Tensor, ...]":
    """Cut one tensor along its channels. Each component has three, but a shading may have one."""
    for shading in (3, 1):
        widths = [shading if component == "shading" else 3 for component in components]
        if stacked.ndim == 4 and sum(widths) == stacked.shape[1]:
            return tuple(stacked.split(widths, dim=1))
    raise FlowIIDError(f"It returned the shape {tuple(stacked.shape)}, which is not {' and '.join(components)}.")


def _as_arrays(layer: Any, count: int, origin: str) -> list[Image]:
    shape = tuple(getattr(layer, "shape", ()))
    if not hasattr(layer, "detach") or shape[:-2] not in ((count,), (count, 1), (count, 3)):
        raise FlowIIDError(f"{origin} is a {type(layer).__name__} of the shape {shape}, not N×3×H×W or N×1×H×W.")
    batch = layer.detach().reshape(count, -1, *shape[-2:]).float().contiguous().cpu().numpy()
    return [cv2.merge(list(planes)).reshape(*shape[-2:], -1) for planes in batch]
