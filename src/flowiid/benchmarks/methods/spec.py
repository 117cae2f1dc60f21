"""A SPEC names a method: a built-in name, `NAME=PATH`, or `NAME=python:module:callable`."""

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flowiid.benchmarks.method import Declaration, Method
from flowiid.benchmarks.methods import classical
from flowiid.benchmarks.methods.folder import folder_method
from flowiid.benchmarks.methods.function import function_method
from flowiid.benchmarks.methods.marigold import marigold_method
from flowiid.benchmarks.methods.network import network_method
from flowiid.benchmarks.names import BASELINES, MARIGOLDS, MULTI_IMAGE, installed_methods, unknown_method
from flowiid.benchmarks.selection import TestSet
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.imaging.color import ColorSpace
from flowiid.models.checkpoint import BUILT_IN, CONFIG, WEIGHTS

Target = str | Path | Callable[..., Any] | Method


def resolve(name: str, target: Target, test_set: TestSet, color_space: ColorSpace | None = None) -> Method:
    if isinstance(target, Method):
        return target
    if callable(target):
        return function_method(name, target)
    text, path = str(target), Path(target).expanduser()
    if isinstance(target, str):
        if text in BASELINES:
            declaration = Declaration(color_space="linear", multi_image=text in MULTI_IMAGE, parameters=0)
            fingerprint = digest(text, code_digest(classical.__name__))
            return Method(name, declaration, fingerprint, lambda: getattr(classical, text.replace("-", "_")))
        if text in BUILT_IN:
            return network_method(name, text)
        if text in MARIGOLDS:
            return marigold_method(name, MARIGOLDS[text][0], [MARIGOLDS[text][1]])
        if text.startswith("python:"):
            return function_method(name, _import(text.removeprefix("python:")))
        if not path.exists() and text in (installed := installed_methods()).names:
            return function_method(name, installed[text].load())
    if not path.exists():
        raise unknown_method(text)
    if (path / "model_index.json").exists():
        return marigold_method(name, str(path), [])
    if path.is_file() or (path / WEIGHTS).exists():
        if path.is_file() and path.suffix.lower() != ".onnx" and path.name not in (WEIGHTS, CONFIG):
            raise FlowIIDError(f"{path} is not a checkpoint, an ONNX file or a folder of predictions.")
        return network_method(name, str(path.absolute()))
    return folder_method(name, path, test_set, color_space)


def _import(reference: str) -> Any:
    if "" not in sys.path:
        sys.path.append("")  # as with `python -c`, a module in the current folder is found
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise FlowIIDError(f"python:{reference} cannot be imported: {error}.") from error
