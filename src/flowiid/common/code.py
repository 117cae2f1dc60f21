"""A hash of the code that a module runs, so that results are redone when it changes and only then."""

import re
from functools import cache
from pathlib import Path

from flowiid.common.files import digest, file_digest
from flowiid.common.resources import PACKAGE

# These report on work or carry it, and cannot change what it produces.
_BYSTANDERS = (
    "flowiid.common.",
    "flowiid.pipelines.datasets",
    "flowiid.pipelines.params",  # DVC tracks the values themselves
    "flowiid.pipelines.places",
    "flowiid.pipelines.tracking",
)
_IMPORT = re.compile(r"^\s*from (flowiid[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def _file_of(module: str) -> Path | None:
    stem = PACKAGE.parent.joinpath(*module.split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@cache
def _imports(module: str) -> list[str]:
    path = _file_of(module)
    found = _IMPORT.findall(path.read_text("utf-8")) if path else []
    named = [
        name for parent, names in found for name in (parent, *(f"{parent}.{n}" for n in re.findall(r"\w+", names)))
    ]
    return [name for name in named if not name.startswith(_BYSTANDERS) and _file_of(name)]


def code_digest(*modules: str) -> str:
    """Hash these modules and all that they import, by `from flowiid… import`, the only form that we write."""
    seen, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in seen:
            seen.add(module)
            waiting += _imports(module)
    return digest({module: file_digest(path) for module in seen if (path := _file_of(module))})
