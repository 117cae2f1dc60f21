"""A SPEC names a method: a built-in name, `NAME=PATH`, or `NAME=python:module:callable`.

Only what the user names here may name code. A `method.yaml` that is found among predictions has no field for any.
"""

import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import invalidate_caches
from pathlib import Path
from typing import Any
from unittest.mock import patch

from flowiid.benchmarks.methods import METHODS, BuiltIn, Declaration, Method, Stated
from flowiid.benchmarks.methods.foreign_onnx import graph_method
from flowiid.benchmarks.methods.function import function_method
from flowiid.benchmarks.methods.marigold import SAVED_PIPELINE, marigold_method
from flowiid.benchmarks.methods.saved import saved_method
from flowiid.benchmarks.methods.trained import trained_method
from flowiid.common.errors import FlowIIDError, NotOnThisMachine, describe_failure, some
from flowiid.common.settings import read_yaml
from flowiid.data.sample import COMPONENTS
from flowiid.models.checkpoint import CONFIG, WEIGHTS

Target = str | Path | Callable[..., Any] | Method
_PYTHON = "python:"


def split_spec(spec: str) -> tuple[str, str]:
    """A name may hold `=`, and so may a path: the target starts at the first `=` after which one is recognised."""
    cuts = [at for at, character in enumerate(spec) if character == "="]
    if not cuts:
        return Path(spec).name or spec, spec
    targets = {at: spec[at + 1 :] for at in cuts}
    cut = next(
        (at for at, text in targets.items() if text.startswith(_PYTHON) or Path(text).expanduser().exists()), cuts[-1]
    )
    if not spec[:cut].strip() or not targets[cut]:
        raise FlowIIDError(f"The method {spec} needs a name before its = and a path after it.")
    return spec[:cut], targets[cut]


def named_targets(specs: Iterable[str]) -> dict[str, str]:
    pairs = [split_spec(spec) for spec in specs]
    if repeated := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise FlowIIDError(f"Two methods are named {some(repeated)}. Name each with NAME=.")
    return dict(pairs)


def resolve(target: Target, stated: Stated | None = None) -> Method:
    """Return the method that a target names. No network is loaded yet."""
    stated = stated or Stated()
    if isinstance(target, Method):
        return _ours(target, stated)
    if callable(target):
        return function_method(target, stated)
    path = Path(target).expanduser()
    if isinstance(target, str):
        if target.startswith(_PYTHON):
            return _imported_method(target.removeprefix(_PYTHON), stated)
        if (METHODS.is_built_in(target) or not path.exists()) and (named := METHODS.find(target)):
            return _ours(named.make(), stated) if isinstance(named, BuiltIn) else function_method(named, stated)
    if not path.exists():
        raise NotOnThisMachine(f"{target} does not exist, and is not one of the methods: {', '.join(METHODS.names())}.")
    return _folder_method(path, stated) if path.is_dir() else _file_method(path, stated)


def _folder_method(path: Path, stated: Stated) -> Method:
    if (path / SAVED_PIPELINE).exists():
        return _ours(marigold_method(str(path), []), stated)
    return (
        _ours(trained_method(str(path.absolute())), stated) if (path / WEIGHTS).exists() else saved_method(path, stated)
    )


def _file_method(path: Path, stated: Stated) -> Method:
    if path.suffix.lower() in (".yaml", ".yml"):
        return _described_method(path, stated)
    if path.suffix.lower() == ".onnx":
        from flowiid.models.runtime.onnx_engine import Graph

        if not Graph(path).is_ours:
            return graph_method(path, stated)
    elif path.name not in (WEIGHTS, CONFIG):
        raise FlowIIDError(f"{path} is not a checkpoint, an ONNX file, a method file or a folder of predictions.")
    return _ours(trained_method(str(path.absolute())), stated)


def _described_method(path: Path, stated: Stated) -> Method:
    """A method file names its `method`, with paths from its own folder, and declares whatever that cannot."""
    facts = read_yaml(path)
    target = str(facts.pop("method", ""))
    if not target or target.lower().endswith((".yaml", ".yml")):
        raise FlowIIDError(f"{path} needs a line `method:`, with a built-in name, a folder, an ONNX file or python:….")
    declaration = Declaration.parse(facts, path)
    if declaration.files:
        declaration = declaration.model_copy(
            update={"files": [path.parent / f.expanduser() for f in declaration.files]}
        )
    beside = path.parent / Path(target).expanduser()
    named = target.startswith(_PYTHON) or METHODS.is_built_in(target) or not beside.exists()
    return resolve(target if named else beside, replace(stated, facts=declaration.changed(stated.facts)))


def _ours(method: Method, stated: Stated) -> Method:
    """flowiid itself feeds and reads these, so the user may describe them but not have them read otherwise."""
    own, facts = method.declaration, stated.facts
    spaces = {facts.color_space, facts.input_space, *map(facts.space_of, COMPONENTS)} - {None, own.color_space}
    if spaces or set(facts.form) - {"as-is"}:
        raise FlowIIDError(f"flowiid knows that it is {own.color_space}, and its form. State neither for it.")
    return replace(method, declaration=own.changed(facts))


def _imported_method(reference: str, stated: Stated) -> Method:
    """A module that is imported for this goes with its method, and so do the weights that it loaded."""
    module = reference.partition(":")[0]
    ours_to_forget = module not in sys.modules and "." not in module
    if "" not in sys.path:
        sys.path.append("")  # as with `python -c`, a module in the current folder is found
    invalidate_caches()
    try:
        # Python knows compiled code by its source's size and second, and could miss the next edit.
        with patch.object(sys, "dont_write_bytecode", True):
            return function_method(pkgutil.resolve_name(reference), stated, reference)
    except (ModuleNotFoundError, FileNotFoundError) as error:
        raise NotOnThisMachine(describe_failure(error, f"to import {_PYTHON}{reference}")) from error
    except Exception as error:  # anybody's code
        raise FlowIIDError(describe_failure(error, f"to import {_PYTHON}{reference}")) from error
    finally:
        if ours_to_forget and not hasattr(sys.modules.get(module), "__path__"):
            sys.modules.pop(module, None)
