"""Hashes of code, so that work is redone when the code that does it changes, and only then.

Of flowiid, only the definitions that a function can reach count. Of anybody else's code, whole modules count, since it
may find things in ways that reading cannot follow. The libraries that either imports never count.
"""

import sys
import sysconfig
from collections import defaultdict
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from flowiid.common.files import digest
from flowiid.common.object_state import pickled_state
from flowiid.common.outline import Outline, outline_of
from flowiid.common.resources import PACKAGE

# These carry work or report on it, and cannot change what it produces.
_BYSTANDERS = {
    *(f"flowiid.common.{name}" for name in ("code", "errors", "files", "hashes", "locks", "memory", "outputs")),
    *(f"flowiid.common.{name}" for name in ("parallel", "places", "progress", "receipts", "registry", "settings")),
    "flowiid.benchmarks.provenance",
    "flowiid.common.tracking",
    "flowiid.data.card",
    "flowiid.models.checkpoint",
    "flowiid.pipelines.layout",
    "flowiid.pipelines.raw_paths",
    "flowiid.pipelines.splits",  # a stamp holds the listing that they give
}
_WHOLE = "*"

# For each module: the spec of the import that the outline describes, and the outline.
_outlines: dict[str, tuple[object, Outline]] = {}


def code_hashes(*roots: Any) -> dict[str, str]:
    """Return a hash for each module that these functions or classes reach.

    A root may also be written `module:name`, which imports nothing.
    """
    roots = tuple(root for root in roots if root is not None)
    waiting = [_address(root) for root in roots]
    packages = {"flowiid", *(module.partition(".")[0] for module, _ in waiting)}
    seen: set[tuple[str, str]] = set()
    reached: dict[str, dict[str, str]] = defaultdict(dict)
    for root, (module, name) in zip(roots, waiting, strict=True):
        if callable(root) and _source_file(module) is None:  # as in a notebook
            reached[module][name] = pickled_state(root)
    while waiting:
        module, name = address = waiting.pop()
        if address in seen or module in _BYSTANDERS:
            continue
        seen.add(address)
        if (outline := _outline(module, packages)) is None:
            if name != _WHOLE and _source_file(module) is None:  # perhaps a folder without __init__.py
                waiting.append((f"{module}.{name}", _WHOLE))
            continue
        ours = module.partition(".")[0] == "flowiid"
        if not ours and "." in module:  # importing it runs its package too
            waiting.append((module.rpartition(".")[0], _WHOLE))
        if name not in outline and name != _WHOLE:  # a submodule, or something that a star or `__getattr__` gives
            waiting.append((f"{module}.{name}", _WHOLE))
        wanted = outline.keys() if not ours or (name == _WHOLE and module != "flowiid") else {name, ""} & outline.keys()
        for definition in wanted:
            content, uses = outline[definition]
            if content:  # a mere import has none
                reached[module][definition] = content
            waiting += [(used, name) for used, name in uses if not ours or used.partition(".")[0] == "flowiid"]
    return {module: digest(definitions)[:8] for module, definitions in sorted(reached.items())}


def code_digest(*roots: Any) -> str:
    return digest(code_hashes(*roots))


def _address(root: Any) -> tuple[str, str]:
    if isinstance(root, str):
        module, _, name = root.partition(":")
        return module, name.partition(".")[0] or _WHOLE
    root = getattr(root, "func", root)  # what a `partial` wraps
    named = root if hasattr(root, "__qualname__") else type(root)
    return named.__module__ or "", named.__qualname__.partition(".")[0]


def _outline(module: str, packages: set[str]) -> Outline | None:
    """A module that is imported keeps its first outline: editing its file does not change the code that runs."""
    spec = getattr(sys.modules.get(module), "__spec__", None)
    if spec and module in _outlines and _outlines[module][0] is spec:
        return _outlines[module][1]
    path = _source_file(module)
    if path is None or (module.partition(".")[0] not in packages and is_library(path)):
        return None
    _outlines[module] = spec, outline_of(path, module)
    return _outlines[module][1]


def is_library(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & {*path.parts}) or path.is_relative_to(sysconfig.get_path("stdlib"))


def _source_file(module: str) -> Path | None:
    """Find a module without importing it, or the packages around it."""
    top, *rest = module.split(".")
    if top == "flowiid":
        stems = [PACKAGE.joinpath(*rest)]
    elif origin := getattr(sys.modules.get(module), "__file__", None):
        return Path(origin) if origin.endswith(".py") and Path(origin).is_file() else None
    elif top and (spec := getattr(sys.modules.get(top), "__spec__", None) or PathFinder.find_spec(top)):
        folders = spec.submodule_search_locations or []
        stems = [Path(folder, *rest) for folder in folders] or ([] if rest else [Path(spec.origin or top)])
    else:
        return None
    candidates = (path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")))
    return next((path for path in candidates if path.is_file()), None)
