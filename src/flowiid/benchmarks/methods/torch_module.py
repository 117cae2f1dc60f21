"""A user's torch module as a method: a class with a file of weights, or an object."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2

from flowiid.benchmarks.methods import Method, Predictor, Query
from flowiid.benchmarks.methods.adapter import Stored, declared, file_hashes
from flowiid.benchmarks.methods.declaration import Declaration, Stated
from flowiid.benchmarks.methods.returned import by_component, completed
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError, NotOnThisMachine
from flowiid.common.files import digest, recall, remember
from flowiid.common.hashes import path_digest
from flowiid.common.user_code import blaming_import, located, module_hashes, modules_of, searching
from flowiid.imaging.color import Image, as_planes

if TYPE_CHECKING:
    from torch import Tensor, nn

_SIDE_MULTIPLE = 32  # enough for a network that halves five times


def torch_method(spec: str, folder: Path, stated: Stated) -> Method:
    """`spec` is `MODULE:CLASS@WEIGHTS`. The class may also be a function that returns a module."""
    reference, _, file = spec.partition("@")
    path, _, name = reference.partition(":")
    if not (path and name and file):
        raise FlowIIDError(f"torch:{spec} needs the form torch:MODULE:CLASS@WEIGHTS, such as torch:unet:UNet@last.pt.")
    if not (weights := (folder / Path(file).expanduser()).absolute()).is_file():
        raise NotOnThisMachine(f"{weights} is no file.")
    module, folder = located(path, folder)
    code, contents = module_hashes(module, folder), path_digest(weights)[:16]
    declaration = stated.over(_own_declaration(module, name, folder, stated, code))
    identity = digest(contents, code, name, declaration.behaviour(), file_hashes(declaration), code_digest(_load))
    load = partial(_load, module, name, folder, weights, declaration)
    return Method(declaration, identity if code else None, load, settings={"checkpoint": contents})


def live_method(network: "nn.Module", stated: Stated) -> Method:
    """A module that may be in training: it runs every time, where it is, and is left as it was."""
    own = getattr(network, "flowiid", Declaration()).model_copy(update={"parameters": _count(network)})
    declaration = stated.over(own)
    return Method(declaration, None, partial(_predictor, network, declaration))


def _count(network: "nn.Module") -> int:
    return sum(weight.numel() for weight in network.parameters())


def _own_declaration(module: str, name: str, folder: Path, stated: Stated, code: dict[str, str]) -> Declaration:
    """Return what the class declares, and its size. These are remembered, since torch takes seconds to import."""
    key = digest(code, module, name, stated.facts.arguments)
    if not code or (facts := recall("modules", key)) is None:
        with _imported(module, name, folder) as make:
            own = getattr(make, "flowiid", Declaration())
            network = _built(make, stated.over(own))
        facts = {"parameters": _count(network)} | own.model_dump(mode="json", exclude_unset=True)
        remember("modules", key, facts)
    return Declaration.parse(facts, f"{module}:{name}").starting_at(folder)


@contextmanager
def _imported(module: str, name: str, folder: Path) -> Iterator[Any]:
    with blaming_import(f"torch:{module}:{name}"), modules_of(folder, module, fresh=True):
        yield pkgutil.resolve_name(f"{module}:{name}")


def _built(make: Any, declaration: Declaration) -> "nn.Module":
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # for whatever it draws that is not among its weights
        network = make(**declaration.arguments)
    if not isinstance(network, torch.nn.Module):
        raise FlowIIDError(f"It makes a {type(network).__name__}, and not a torch module. Name a callable as python:….")
    return network


def _load(module: str, name: str, folder: Path, weights: Path, declaration: Declaration) -> Predictor:
    import torch

    from flowiid.models.state_dicts import load_weights

    with _imported(module, name, folder) as make:
        network = _built(make, declaration)
    load_weights(network, weights, declaration.weights_key)
    return searching(folder)(_predictor(network.to("cuda" if torch.cuda.is_available() else "cpu"), declaration))


def _predictor(network: "nn.Module", declaration: Declaration) -> Predictor:
    import torch

    def run(query: Query) -> Stored:
        like = next(network.parameters(), torch.zeros(()))
        image = torch.from_numpy(as_planes(query.image))[None].to(like)
        with _evaluating(network, like.device):
            returned = network(image)
        if isinstance(returned, torch.Tensor) and isinstance(declaration.outputs, list) and declaration.outputs[1:]:
            returned = _split(returned, declaration.outputs)
        layers = by_component(returned, declaration.outputs, query.key)
        return {name: _as_array(layer, f"The {name} of {query.key}") for name, layer in layers.items()}

    predict = declared(run, declaration, _SIDE_MULTIPLE)
    return lambda query: completed(predict(query), query.image)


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


def _as_array(layer: Any, origin: str) -> Image:
    shape = tuple(getattr(layer, "shape", ()))
    if not hasattr(layer, "detach") or shape[:-2] not in ((1,), (1, 1), (1, 3)):
        raise FlowIIDError(
            f"{origin} is a {type(layer).__name__} of the shape {shape}, not a 1×3×H×W or 1×1×H×W tensor."
        )
    planes = layer.detach().reshape(-1, *shape[-2:]).float().contiguous().cpu().numpy()
    return cv2.merge(list(planes)).reshape(*shape[-2:], -1)
