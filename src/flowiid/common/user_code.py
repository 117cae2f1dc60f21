"""Imports a user's modules from a folder, and forgets them again. Two folders may each have a `model.py`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from pathlib import Path
from unittest.mock import patch

from flowiid.common.code import code_hashes, is_library
from flowiid.common.errors import FlowIIDError, NotOnThisMachine, describe_failure


def located(module: str, folder: Path) -> tuple[str, Path]:
    """Take a module's name, or the path of its file. Return its name, and the folder to import it from."""
    if not module.endswith(".py"):
        return module, folder.absolute()
    path = (folder / Path(module).expanduser()).absolute()
    return path.stem, path.parent


@contextmanager
def searching(folder: Path) -> Iterator[None]:
    """As for a script, the modules of `folder` are found first."""
    sys.path.insert(0, str(folder))
    try:
        # Python knows compiled code by its source's size and second, and could miss the next edit.
        with patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        sys.path.remove(str(folder))


@contextmanager
def modules_of(folder: Path, module: str, *, fresh: bool) -> Iterator[None]:
    """The user's modules that the block imports go with what it returns, and so do the weights that they load.

    With `fresh`, those that were imported before are put aside meanwhile, since their files may have changed.
    """
    aside = {name: sys.modules.pop(name) for name in _users_modules(folder, module)} if fresh else {}
    before = set(sys.modules)
    invalidate_caches()
    try:
        with searching(folder):
            yield
    finally:
        for name in _users_modules(folder, module) - before:
            del sys.modules[name]
        sys.modules.update(aside)


def _users_modules(folder: Path, module: str) -> set[str]:
    tops, found = {module.partition(".")[0], *(path.stem for path in folder.glob("*"))} - {"flowiid", "__main__"}, set()
    for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
        loaded = sys.modules[name]
        place = getattr(loaded, "__file__", None) or next(iter(getattr(loaded, "__path__", ())), None)
        if place and Path(place).suffix in (".py", "") and not is_library(Path(place)):
            found.add(name)
    return found


@contextmanager
def blaming_import(reference: str) -> Iterator[None]:
    try:
        yield
    except (ModuleNotFoundError, FileNotFoundError) as error:
        raise NotOnThisMachine(describe_failure(error, f"to load {reference}")) from error
    except FlowIIDError:
        raise
    except Exception as error:  # anybody's code
        raise FlowIIDError(describe_failure(error, f"to load {reference}")) from error


def module_hashes(module: str, folder: Path) -> dict[str, str]:
    """Return hashes of a module as its file is now, and of the user's modules that it imports. Nothing is run."""
    with modules_of(folder, module, fresh=True):
        return {name: code for name, code in code_hashes(module).items() if name.partition(".")[0] != "flowiid"}
