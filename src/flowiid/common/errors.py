"""The one exception that users are meant to see."""

import traceback
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType

_IMPORTERS = "importlib", "pkgutil"


class FlowIIDError(Exception):
    """A mistake that the user can mend. The message names the file, the cause and the remedy."""


class NotOnThisMachine(FlowIIDError):
    """A file or a package is absent. Results that were made elsewhere with it still hold."""


def describe_failure(error: Exception, when: str) -> str:
    """Describe an exception from somebody's own code, with the part of the traceback that is theirs."""
    if isinstance(error, FlowIIDError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[1]), "<frozen", *(str(Path(traceback.__file__).parent / m) for m in _IMPORTERS)
    theirs = "".join(traceback.format_list([frame for frame in frames if not frame.filename.startswith(ours)]))
    return f"It failed {when} with {type(error).__name__}: {error}\n{theirs}".rstrip()


def some(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, counting those that do not fit."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise NotOnThisMachine(
            f"This needs the '{extra}' extra ({error}). In flowiid's checkout, run: pip install '.[{extra}]'"
        ) from error
