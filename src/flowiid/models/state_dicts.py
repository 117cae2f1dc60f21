"""Reads the tensors of anybody's weights file. No code in it is run."""

import pickle
import pickletools
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from flowiid.common.errors import FlowIIDError, some

_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")  # of DataParallel, DDP and torch.compile
_COUNTERS = "n_averaged", "num_batches_tracked"  # of weight averaging and of batch norm: no prediction uses them
_MAX_DEPTH = 4  # of the dicts around a state dict
_LEGACY_PICKLES = 4  # three of facts about the file, and then the contents
_DAMAGE = pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError, TypeError, AttributeError


def _inert(name: str) -> type:
    """Return a stand-in for a class or a function that a pickle names, such as that of a trainer's settings."""
    if name.startswith("numpy"):  # these are given a state that is no dict
        return type("Inert", (), dict.fromkeys(("__init__", "__setstate__"), lambda *_: None))
    empty = list if name == "collections.deque" else OrderedDict  # which takes both items and attributes
    return type("Inert", (), {"__new__": lambda *_, **__: empty()})


def _named_in(path: Path) -> list[str]:
    """Return the classes and functions that a file names. Before torch 1.6 it was some pickles in a row, and no zip."""
    if zipfile.is_zipfile(path):
        return torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with path.open("rb") as stream:
        steps = [step for _ in range(_LEGACY_PICKLES) for step in pickletools.genops(stream)]
    names = (str(name).replace(" ", ".") for operation, name, _ in steps if operation.name == "GLOBAL")
    return [name.replace("__builtin__.", "builtins.") for name in names]


def read_pickled(path: Path) -> Any:
    """Load with torch's restricted unpickler. Whatever is not a tensor or a plain value comes back empty."""
    try:
        with torch.serialization.safe_globals([(_inert(name), name) for name in _named_in(path)]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except _DAMAGE as error:
        raise FlowIIDError(
            f"{path} is damaged, is a Git LFS pointer (run `git lfs pull`), or holds pickled code, which is never run."
        ) from error


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Return every tensor of a file, named by the keys that lead to it."""
    if path.suffix.lower() != ".safetensors":
        return dict(_leaves(read_pickled(path), "", 0))
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(path)
    except SafetensorError as error:
        raise FlowIIDError(f"{path} is damaged. Replace it with a whole copy.") from error


def _leaves(stored: Any, prefix: str, depth: int) -> Iterator[tuple[str, Tensor]]:
    if isinstance(stored, Tensor):
        yield prefix[:-1], stored
    elif isinstance(stored, Mapping) and depth <= _MAX_DEPTH:
        for name, value in stored.items():
            yield from _leaves(value, f"{prefix}{name}.", depth + 1)


def load_weights(network: nn.Module, path: Path, key: str | None = None) -> None:
    """Load the one set of tensors in a file that has exactly the network's names, under whatever it is wrapped in."""
    stored = {name: tensor for name, tensor in read_tensors(path).items() if not name.endswith(_COUNTERS)}
    own = {_WRAPPERS.sub("", name): name for name in network.state_dict() if not name.endswith(_COUNTERS)}
    if not stored:
        raise FlowIIDError(f"{path} holds no state dict. Save `network.state_dict()`, and not the network itself.")
    sets = _sets_of({_WRAPPERS.sub("", name): tensor for name, tensor in stored.items()}, own.keys())
    if key is not None:
        sets = {place: tensors for place, tensors in sets.items() if f".{key}." in f".{place}"}
    fitting = {place: tensors for place, tensors in sets.items() if tensors.keys() == own.keys()}
    if not fitting:
        nearest = max(sets.values(), key=lambda tensors: len(tensors.keys() & own.keys()), default=stored)
        differences = {"lacks": own.keys() - nearest.keys(), "also has": nearest.keys() - own.keys()}
        found = " and ".join(f"{verb} {some(sorted(names), 3)}" for verb, names in differences.items() if names)
        raise FlowIIDError(f"{path} does not fit the network: it {found or f'has no {key}'}. Check its `arguments`.")
    chosen, *others = fitting.values()
    if not all(torch.equal(tensor, other[name]) for other in others for name, tensor in chosen.items()):
        places = some(place[:-1] for place in fitting)
        raise FlowIIDError(f"{path} holds several sets of weights: {places}. Declare one as its `weights_key`.")
    try:
        network.load_state_dict({own[name]: tensor for name, tensor in chosen.items()}, strict=False)
    except RuntimeError as error:
        reason = str(error).splitlines()[1].strip()
        raise FlowIIDError(f"{path} does not fit the network: {reason} Check its `arguments`.") from error


def _sets_of(stored: Mapping[str, Tensor], names: Any) -> dict[str, dict[str, Tensor]]:
    """Return the tensors under each prefix that is followed by one of `names`."""
    cuts = ((name, at) for name in stored for at in (0, *(dot.end() for dot in re.finditer(r"\.", name))))
    places = sorted({name[:at] for name, at in cuts if name[at:] in names})
    return {
        place: {name.removeprefix(place): tensor for name, tensor in stored.items() if name.startswith(place)}
        for place in places
    }
