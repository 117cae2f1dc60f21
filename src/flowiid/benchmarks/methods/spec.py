"""A SPEC names a method: a built-in name, `NAME=PATH`, or `NAME=python:module:callable`."""

import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from importlib import invalidate_caches
from pathlib import Path
from typing import Any
from unittest.mock import patch

from flowiid.benchmarks.methods import METHODS, BuiltIn, Method
from flowiid.benchmarks.methods.function import function_method
from flowiid.benchmarks.methods.marigold import SAVED_PIPELINE, marigold_method
from flowiid.benchmarks.methods.saved import saved_method
from flowiid.benchmarks.methods.trained import trained_method
from flowiid.common.errors import FlowIIDError, NotOnThisMachine, describe_failure, some
from flowiid.imaging.color import ColorSpace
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


def resolve(target: Target, color_space: ColorSpace | None = None) -> Method:
    """Return the method that a target names. No network is loaded yet."""
    if isinstance(target, Method):
        return target
    if callable(target):
        return function_method(target)
    path = Path(target).expanduser()
    if isinstance(target, str):
        if target.startswith(_PYTHON):
            return _imported_method(target.removeprefix(_PYTHON))
        if (METHODS.is_built_in(target) or not path.exists()) and (named := METHODS.find(target)):
            return named.make() if isinstance(named, BuiltIn) else function_method(named)
    if not path.exists():
        raise NotOnThisMachine(f"{target} does not exist, and is not one of the methods: {', '.join(METHODS.names())}.")
    if (path / SAVED_PIPELINE).exists():
        return marigold_method(str(path), [])
    if path.is_dir() and not (path / WEIGHTS).exists():
        return saved_method(path, color_space)
    if path.is_file() and path.suffix.lower() != ".onnx" and path.name not in (WEIGHTS, CONFIG):
        raise FlowIIDError(f"{path} is not a checkpoint, an ONNX file or a folder of predictions.")
    return trained_method(str(path.absolute()))


def _imported_method(reference: str) -> Method:
    """A module that is imported for this goes with its method, and so do the weights that it loaded."""
    module = reference.partition(":")[0]
    ours_to_forget = module not in sys.modules and "." not in module
    if "" not in sys.path:
        sys.path.append("")  # as with `python -c`, a module in the current folder is found
    invalidate_caches()
    try:
        # Python knows compiled code by its source's size and second, and could miss the next edit.
        with patch.object(sys, "dont_write_bytecode", True):
            return function_method(pkgutil.resolve_name(reference), reference)
    except (ModuleNotFoundError, FileNotFoundError) as error:
        raise NotOnThisMachine(describe_failure(error, f"to import {_PYTHON}{reference}")) from error
    except Exception as error:  # anybody's code
        raise FlowIIDError(describe_failure(error, f"to import {_PYTHON}{reference}")) from error
    finally:
        if ours_to_forget and not hasattr(sys.modules.get(module), "__path__"):
            sys.modules.pop(module, None)
