"""A Python callable as a method."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from flowiid.benchmarks.methods import Declaration, Method, Predictor, Query, Stated
from flowiid.benchmarks.methods.declared import Stored, declared
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError, NotOnThisMachine
from flowiid.common.files import digest
from flowiid.common.hashes import content_hashes, folder_digest
from flowiid.common.listing import File
from flowiid.common.object_state import callable_state
from flowiid.data.sample import COMPONENTS
from flowiid.imaging.io import as_image

Function = TypeVar("Function", bound=Callable[..., Any])


def declare(**facts: Any) -> Callable[[Function], Function]:
    """Attach a `Declaration` to a callable: `@declare(color_space="srgb", trained_on=["Hypersim"], version="1")`."""

    def attach(function: Function) -> Function:
        function.flowiid = declaration = Declaration.parse(facts, "declare()")  # type: ignore[attr-defined]
        if declaration.version or declaration.files:
            code_digest(_module_of(function))  # reads its module now, while the file is still the code that runs
        return function

    return attach


def function_method(function: Any, stated: Stated, reference: str | None = None) -> Method:
    """`reference` is the `module:name` that it was imported by, if any."""
    if not callable(function):
        raise FlowIIDError(f"It is a {type(function).__name__}, not a callable.")
    declaration, identity = stated.over(getattr(function, "flowiid", Declaration())), None
    # We cannot see what it loads, so its word is needed.
    if declaration.version or declaration.files:
        code = code_digest(_module_of(function), reference, _predictor)
        facts = declaration.model_dump(mode="json", exclude={"files"}, exclude_defaults=True)
        identity = digest(reference or callable_state(function), code, facts, list(map(_contents, declaration.files)))
    return Method(declaration, identity, partial(_predictor, function, declaration))


def _module_of(function: Any) -> str | None:
    return getattr(getattr(function, "func", function), "__module__", None)  # of a `partial`, what it wraps


def _contents(path: Path) -> str:
    if not (path := path.expanduser()).exists():
        raise NotOnThisMachine(f"It declares the file {path}, which does not exist.")
    return folder_digest(path) if path.is_dir() else content_hashes([File.at(path)])[File.at(path)]


def _predictor(function: Callable[..., Any], declaration: Declaration) -> Predictor:
    def run(query: Query) -> Stored:
        # Copies, since a method that works in place must not change the truth or the next sample's lights.
        lights = [[light.copy() for light in query.lights]] if declaration.multi_image else []
        layers = _by_component(function(query.image.copy(), query.mask.copy(), *lights), query.key)
        return {name: as_image(np.asarray(layer), f"The {name} of {query.key}") for name, layer in layers.items()}

    return declared(run, declaration)


def _by_component(returned: object, key: str) -> dict[str, Any]:
    if isinstance(returned, tuple | list) and len(returned) in (2, 3):
        returned = dict(zip(COMPONENTS, returned, strict=False))
    if not isinstance(returned, Mapping):
        raise FlowIIDError(
            f"For {key} it returned {type(returned).__name__}. Return (albedo, shading), or a dict of components."
        )
    if unknown := [name for name in returned if name not in COMPONENTS]:
        raise FlowIIDError(f"For {key} it returned {unknown[0]}, which is not one of: {', '.join(COMPONENTS)}.")
    return {component: layer for component, layer in returned.items() if layer is not None}
