"""Adds a dataset or an architecture of the user's own."""

import sys
from dataclasses import replace
from typing import Any, TypeVar

from flowiid.common.errors import FlowIIDError
from flowiid.common.registry import Registry
from flowiid.data.sources import SOURCES, Source
from flowiid.models.architecture import ARCHITECTURES, Architecture

Extension = TypeVar("Extension", Source, Architecture)


def register(extension: Extension) -> Extension:
    """Make a `Source` or an `Architecture` known by its name, and return it.

    >>> STUDIO = register(Source("studio", list_frames, read))
    """
    if not isinstance(extension, Source | Architecture):
        raise FlowIIDError("register takes a Source or an Architecture. A metric has @metric, and a method @declare.")
    registry: Registry[Any] = SOURCES if isinstance(extension, Source) else ARCHITECTURES
    caller = sys._getframe(1).f_globals.get("__name__")
    return registry.add(extension.name, replace(extension, plugin=caller))
