"""A Python callable as a method."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from flowiid.benchmarks.methods import Method, Predictor, Query
from flowiid.benchmarks.methods.adapter import Stored, declared, file_hashes
from flowiid.benchmarks.methods.declaration import Declaration, Stated
from flowiid.benchmarks.methods.returned import by_component
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.common.object_state import callable_state
from flowiid.common.user_code import UserCode, blaming_import, file_hash, located
from flowiid.imaging.io import as_image

Function = TypeVar("Function", bound=Callable[..., Any])


def declare(**facts: Any) -> Callable[[Function], Function]:
    """Say of a callable, or of a torch module's class, what a method file would.

    >>> @declare(color_space="srgb", trained_on=["Hypersim"], version="1")
    ... def mine(image, mask): ...
    """

    def attach(function: Function) -> Function:
        function.flowiid = declaration = Declaration.parse(facts, "declare()")  # type: ignore[attr-defined]
        if declaration.version or declaration.files:
            code_digest(_module_of(function))  # reads its module now, while the file is still the code that runs
        return function

    return attach


def imported_method(reference: str, folder: Path, stated: Stated) -> Method:
    """`reference` is `module:callable`."""
    path, colon, name = reference.partition(":")
    module, folder = located(path, folder)
    code = UserCode(folder, module, fresh=False)
    with blaming_import(f"python:{reference}"), code.watching():
        function = pkgutil.resolve_name(reference := module + colon + name)
    with code.active():
        method = function_method(function, stated, reference)
    used = {name: file_hash(Path(path)) for name, path in code.used_files().items()}
    identity = method.identity and digest(method.identity, used)
    # It may import more of its modules when it is called.
    return replace(method, identity=identity, load=lambda: code.active()(_predictor(function, method.declaration)))


def function_method(function: Any, stated: Stated, reference: str | None = None) -> Method:
    """`reference` is the `module:name` that it was imported by, if any."""
    if not callable(function):
        raise FlowIIDError(f"It is a {type(function).__name__}, not a callable.")
    declaration, identity = stated.over(getattr(function, "flowiid", Declaration())), None
    # We cannot see what it loads, so its word is needed.
    if declaration.version or declaration.files:
        code = code_digest(_module_of(function), reference, _predictor)
        identity = digest(
            reference or callable_state(function), code, declaration.behaviour(), file_hashes(declaration)
        )
    return Method(declaration, identity, partial(_predictor, function, declaration))


def _module_of(function: Any) -> str | None:
    return getattr(getattr(function, "func", function), "__module__", None)  # of a `partial`, what it wraps


def _predictor(function: Callable[..., Any], declaration: Declaration) -> Predictor:
    def run(query: Query) -> Stored:
        # Copies, since a method that works in place must not change the truth or the next sample's lights.
        lights = [[light.copy() for light in query.lights]] if declaration.multi_image else []
        returned = function(query.image.copy(), query.mask.copy(), *lights, **declaration.arguments)
        layers = by_component(returned, declaration.outputs, query.key)
        # It may fill the same arrays again for the next sample, so these are copied too.
        return {name: as_image(np.array(layer), f"The {name} of {query.key}") for name, layer in layers.items()}

    return declared(run, declaration)
