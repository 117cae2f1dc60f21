"""The one exception that users are meant to see."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class FlowIIDError(Exception):
    """A mistake that the user can mend. The message names the file, the cause and the remedy."""


def some(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, counting those that do not fit."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise FlowIIDError(
            f"This needs the '{extra}' extra ({error}). In flowiid's checkout, run: pip install '.[{extra}]'"
        ) from error
