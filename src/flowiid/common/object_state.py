"""Tells callables apart where no file does: closures of one function, instances of one class, a notebook's cells."""

import hashlib
import uuid
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

# An object keeps the state that it first had, so that a counter or a cache inside it does not make it another method.
_states: WeakKeyDictionary[Callable[..., Any], str] = WeakKeyDictionary()


def callable_state(function: Callable[..., Any]) -> str:
    with suppress(KeyError, TypeError):  # TypeError: it cannot be a weak key
        return _states[function]
    state = pickled_state(function)
    with suppress(TypeError):
        _states[function] = state
    return state


def pickled_state(function: Callable[..., Any]) -> str:
    """Hash what pickling would write. Nothing is stored, or ever loaded."""
    import cloudpickle

    class Hasher(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            if type(value).__name__ not in ("Tensor", "Parameter") or not hasattr(value, "detach"):
                return None
            # Torch would pickle a tensor under its address in memory.
            return f"{value.shape} {hashlib.sha256(value.detach().cpu().double().numpy().tobytes()).hexdigest()}"

    state = hashlib.sha256()
    try:
        Hasher(SimpleNamespace(write=state.update)).dump(function)
    except Exception:  # it holds something that cannot be seen into, so it is the same only as itself
        return uuid.uuid4().hex
    return state.hexdigest()
