"""A SPEC names a method: a built-in name, `NAME=PATH`, or `NAME=KIND:…` for the kinds python, torch and cmd.

Only what the user names here may name code. A `method.yaml` that is found among predictions has no field for any.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from flowiid.benchmarks.methods import METHODS, BuiltIn, Method
from flowiid.benchmarks.methods.command import command_method
from flowiid.benchmarks.methods.declaration import Declaration, Stated
from flowiid.benchmarks.methods.foreign_onnx import graph_method
from flowiid.benchmarks.methods.function import function_method, imported_method
from flowiid.benchmarks.methods.marigold import SAVED_PIPELINE, marigold_method
from flowiid.benchmarks.methods.saved import saved_method
from flowiid.benchmarks.methods.series import is_pattern, members
from flowiid.benchmarks.methods.torch_module import live_method, torch_method
from flowiid.benchmarks.methods.trained import trained_method
from flowiid.benchmarks.provenance import with_training_shards
from flowiid.common.errors import FlowIIDError, NotOnThisMachine, some
from flowiid.common.settings import read_yaml
from flowiid.data.sample import COMPONENTS
from flowiid.models.checkpoint import CONFIG, WEIGHTS

_KINDS: dict[str, Callable[[str, Path, Stated], Method]] = {
    "python:": imported_method,
    "torch:": torch_method,
    "cmd:": command_method,
}
_STATE_DICTS = ".pt", ".pth", ".ckpt", ".safetensors"


@dataclass(frozen=True)
class Request:
    """A method as the user names it, with what they say of it."""

    target: str | Path | Callable[..., Any] | Method
    facts: Declaration = field(default_factory=Declaration)
    file: Path | None = None  # its method file
    settings: dict[str, Any] = field(default_factory=dict)  # for its row

    @property
    def folder(self) -> Path:
        """Where its paths and modules start."""
        return self.file.parent if self.file else Path()


Target = str | Path | Callable[..., Any] | Method | Request


def is_code(target: object) -> bool:
    return isinstance(target, str) and target.startswith(tuple(_KINDS))


def split_spec(spec: str) -> tuple[str, str]:
    """A name may hold `=`, and so may a path: the target starts at the first `=` after which one is recognised."""
    cuts = [at for at, character in enumerate(spec) if character == "="]
    if is_code(spec):
        return spec.partition("@")[0].rpartition(":")[2] if spec.startswith("torch:") else spec, spec
    if not cuts:
        return Path(spec).name or spec, spec

    def recognised(text: str) -> bool:
        return (
            is_code(text)
            or Path(text).expanduser().exists()
            or bool(is_pattern(text, Path()) and members(text, Path()))
        )

    cut = next((at for at in cuts if recognised(spec[at + 1 :])), cuts[-1])
    if not spec[:cut].strip() or not spec[cut + 1 :]:
        raise FlowIIDError(f"The method {spec} needs a name before its = and a path after it.")
    return spec[:cut], spec[cut + 1 :]


def named_targets(specs: Iterable[str]) -> dict[str, str]:
    pairs = [split_spec(spec) for spec in specs]
    if repeated := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise FlowIIDError(f"Two methods are named {some(repeated)}. Name each with NAME=.")
    return dict(pairs)


def rows_of(name: str, target: Target) -> dict[str, Request]:
    """Return the one row of a target, or a row for each file that its pattern matches."""
    request = _request(target)
    text = str(request.target) if isinstance(request.target, str | Path) else ""
    before = "".join(text.partition("@")[:2]) if text.startswith("torch:") else text * is_code(text)
    if not is_pattern(pattern := text.removeprefix(before), request.folder):
        return {name: request}
    rows = {}
    for path, label, step in members(pattern, request.folder):
        shown = {"display_name": f"{request.facts.display_name}@{label}"} if request.facts.display_name else {}
        settings = request.settings | ({} if step is None else {"series": name, "step": step})
        facts = request.facts.model_copy(update=shown)
        rows[f"{name}@{label}"] = replace(request, target=before + path, facts=facts, settings=settings)
    if not rows:
        raise NotOnThisMachine(f"No file matches {request.folder / pattern}.")
    return rows


def _request(target: Target) -> Request:
    """A method file names its `method`, and declares whatever that cannot."""
    if isinstance(target, Request):
        return target
    if not isinstance(target, str | Path) or is_code(target) or Path(target).suffix.lower() not in (".yaml", ".yml"):
        return Request(target)
    if not (path := Path(target).expanduser()).exists():
        raise NotOnThisMachine(f"{target} does not exist.")
    facts = read_yaml(path)
    if not (named := facts.pop("method", None)) or not isinstance(named, str):
        raise FlowIIDError(f"{path} needs a line `method:`, with a built-in name, a path, python:…, torch:… or cmd:….")
    return Request(named, Declaration.parse(facts, path).starting_at(path.parent), path)


def resolve(target: Target, stated: Stated | None = None) -> Method:
    """Return the method that a target names. No network is loaded yet."""
    request, stated = _request(target), stated or Stated()
    method = _method(request, replace(stated, facts=request.facts.changed(stated.facts)))
    settings = (method.settings or {}) | request.settings
    return replace(method, declaration=with_training_shards(method.declaration), settings=settings or None)


def _method(request: Request, stated: Stated) -> Method:
    target = request.target
    if isinstance(target, Method):
        return _ours(target, stated)
    if "torch" in sys.modules and isinstance(target, sys.modules["torch"].nn.Module):
        return live_method(target, stated)
    if callable(target):
        return function_method(target, stated)
    if isinstance(target, str) and (kind := next((kind for kind in _KINDS if target.startswith(kind)), None)):
        return _KINDS[kind](target.removeprefix(kind).strip(), request.folder, stated)
    path = request.folder / Path(target).expanduser()
    if (
        isinstance(target, str)
        and (METHODS.is_built_in(target) or not path.exists())
        and (named := METHODS.find(target))
    ):
        return _ours(named.make(), stated) if isinstance(named, BuiltIn) else function_method(named, stated)
    if not path.exists():
        raise NotOnThisMachine(f"{path} does not exist, and is not one of the methods: {', '.join(METHODS.names())}.")
    if (path / SAVED_PIPELINE).exists():
        return _ours(marigold_method(str(path), []), stated)
    if is_our_model(path):
        return _ours(trained_method(str(path.absolute())), stated)
    if path.is_dir():
        return saved_method(path, stated, request.file)
    if path.suffix.lower() == ".onnx":
        return graph_method(path, stated)
    if path.suffix.lower() in _STATE_DICTS:
        raise FlowIIDError(f"{path} holds weights alone. Name their network too: torch:MODULE:CLASS@{path}")
    raise FlowIIDError(f"{path} is not a checkpoint, an ONNX file, a method file or a folder of predictions.")


def is_our_model(path: Path) -> bool:
    """Whether it is one of our checkpoints, a file of one, or an export."""
    if path.suffix.lower() == ".onnx" and path.is_file():
        from flowiid.models.runtime.onnx_engine import Graph

        return Graph(path).is_ours
    return (path / WEIGHTS).exists() or (path.name in (WEIGHTS, CONFIG) and path.with_name(CONFIG).exists())


def _ours(method: Method, stated: Stated) -> Method:
    """flowiid itself feeds and reads these, so the user may describe them but not have them read otherwise."""
    own, facts = method.declaration, stated.facts
    spaces = {facts.color_space, facts.input_space, *map(facts.space_of, COMPONENTS)} - {None, own.color_space}
    others = facts.behaviour().keys() - {"color_space", "input_space", "output_space", "form", "version"}
    if spaces or others or set(facts.form) - {"as-is"}:
        what = some(sorted(others)) if others else "colour space or form"
        raise FlowIIDError(f"flowiid knows how to feed and read it, so state no {what} for it.")
    return replace(method, declaration=own.changed(facts))
