"""A user's torch module as a method: a class with a file of weights, or an object."""

import pkgutil
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowiid.benchmarks.methods import Batching, Method, Predictor
from flowiid.benchmarks.methods.adapter import file_hashes
from flowiid.benchmarks.methods.declaration import Declaration, Stated
from flowiid.benchmarks.methods.forward import torch_predictor
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError, NotOnThisMachine
from flowiid.common.files import digest, recall, remember
from flowiid.common.hashes import path_digest
from flowiid.common.user_code import UserCode, blaming_import, file_hash, located, module_hashes

if TYPE_CHECKING:
    from torch import nn


def torch_method(spec: str, folder: Path, stated: Stated) -> Method:
    """`spec` is `MODULE:CLASS@WEIGHTS`. The class may also be a function that returns a module."""
    reference, _, file = spec.partition("@")
    path, _, name = reference.partition(":")
    if not (path and name and file):
        raise FlowIIDError(f"torch:{spec} needs the form torch:MODULE:CLASS@WEIGHTS, such as torch:unet:UNet@last.pt.")
    if not (weights := (folder / Path(file).expanduser()).absolute()).is_file():
        raise NotOnThisMachine(f"{weights} is no file.")
    module, folder = located(path, folder)
    contents = path_digest(weights)[:16]
    own, code = _described(module, name, folder, stated)
    declaration = stated.over(own)
    identity = digest(contents, code, name, declaration.behaviour(), file_hashes(declaration), code_digest(_load))
    load = partial(_load, module, name, folder, weights, declaration)
    return Method(declaration, identity if code else None, load, settings={"checkpoint": contents})


def live_method(network: "nn.Module", stated: Stated) -> Method:
    """A module that may be in training: it runs every time, where it is, and is left as it was."""
    import torch

    if isinstance(network, torch.nn.parallel.DistributedDataParallel | torch.nn.DataParallel):
        network = network.module  # the wrapper would wait for the other processes
    own = getattr(network, "flowiid", Declaration()).model_copy(update={"parameters": _count(network)})
    declaration = stated.over(own)
    return Method(declaration, None, partial(torch_predictor, network, declaration))


def _count(network: "nn.Module") -> int:
    return sum(weight.numel() for weight in network.parameters())


def _described(module: str, name: str, folder: Path, stated: Stated) -> tuple[Declaration, dict[str, Any]]:
    """Return what the class declares, with its size, and hashes of the files that it is made from.

    Only building it shows all of those. That is remembered while they stay the same, as torch takes seconds to import.
    """

    def hashes(files: dict[str, str]) -> dict[str, str | None]:
        return {name: file_hash(Path(path)) for name, path in files.items()}

    imports = module_hashes(module, folder)
    known = recall("modules", key := digest(imports, module, name, folder, stated.facts.arguments))
    if not imports or known is None or known["hashes"] != hashes(known["files"]):
        code, own, network = _made(module, name, folder, stated)  # without its weights
        facts = {"parameters": _count(network)} | own.model_dump(mode="json", exclude_unset=True)
        remember(
            "modules", key, known := {"facts": facts, "files": code.used_files(), "hashes": hashes(code.used_files())}
        )
    return Declaration.parse(known["facts"], f"{module}:{name}").starting_at(folder), imports and {
        "imports": imports,
        **known["hashes"],
    }


def _made(module: str, name: str, folder: Path, stated: Stated) -> tuple[UserCode, Declaration, "nn.Module"]:
    import_module("torch")  # first, so that nothing of it is taken for the user's
    code = UserCode(folder, module, fresh=True)
    with blaming_import(f"torch:{module}:{name}"), code.watching():
        make = pkgutil.resolve_name(f"{module}:{name}")
        own = getattr(make, "flowiid", Declaration())
        return code, own, _built(make, stated.over(own))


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

    code, _, network = _made(module, name, folder, Stated(declaration))
    load_weights(network, weights, declaration.weights_key)
    predictor = torch_predictor(network.to("cuda" if torch.cuda.is_available() else "cpu"), declaration)
    # It may import more of its modules when it is called.
    return Batching(code.active()(predictor.predict), code.active()(predictor.prepare))
