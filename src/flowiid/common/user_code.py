"""Keeps each method's modules apart, since two folders may both have a `model.py`, and learns what they read."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import invalidate_caches
from pathlib import Path
from typing import Any
from unittest.mock import patch

from flowiid.common.code import code_hashes, is_library
from flowiid.common.errors import FlowIIDError, NotOnThisMachine, describe_failure
from flowiid.common.files import digest
from flowiid.common.hashes import path_digest
from flowiid.common.outline import outline_of

_opened: list[list[str]] = []  # a list for each `watching` that is under way


def located(module: str, folder: Path) -> tuple[str, Path]:
    """Take a module's name, or the path of its file. Return its name, and the folder to import it from."""
    if not module.endswith(".py"):
        return module, folder.absolute()
    path = (folder / Path(module).expanduser()).absolute()
    name, folder = path.stem, path.parent
    if path.is_file() and re.search(rb"(?m)^\s*from \.", path.read_bytes()):  # it can only be a part of its package
        while "." not in name or (folder / "__init__.py").exists():
            name, folder = f"{folder.name}.{name}", folder.parent
    return name, folder


class UserCode:
    """The modules that are imported from a folder. Python sees them only within `active`, and they go with this object.

    With `fresh`, the modules of those names that were imported before do not count, since their files may have changed.
    """

    def __init__(self, folder: Path, module: str, *, fresh: bool) -> None:
        invalidate_caches()
        self.folder, self.package, self.search_path = folder, module.partition(".")[0], [str(folder)]
        self.modules: dict[str, Any] = {}
        self.files_read: set[Path] = set()
        tops = {self.package, *(path.stem for path in folder.glob("*"))} if fresh else set()
        self._hidden = {name for name in list(sys.modules) if name.partition(".")[0] in tops and _own_file(name)}

    @contextmanager
    def active(self) -> Iterator[None]:
        aside = {name: sys.modules.pop(name) for name in (self._hidden | self.modules.keys()) & sys.modules.keys()}
        sys.modules.update(self.modules)
        imported, searched = set(sys.modules), list(sys.path)
        sys.path[:0] = self.search_path
        try:
            # Python knows compiled code by its source's size and second, and could miss the next edit.
            with patch.object(sys, "dont_write_bytecode", True):
                yield
        finally:
            added = [entry for entry in sys.path if entry not in searched and not is_library(Path(entry))]
            self.search_path = list(dict.fromkeys([*added, *self.search_path]))
            self.modules |= {name: sys.modules[name] for name in sys.modules.keys() - imported if self._owns(name)}
            for name in self.modules:
                sys.modules.pop(name, None)
            sys.path[:] = searched + [entry for entry in sys.path if entry not in (*searched, *self.search_path)]
            sys.modules.update(aside)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """As `active`, and note the files of its folders that are read, such as a configuration."""
        _listen()
        _opened.append(opened := list[str]())
        try:
            with self.active():
                yield
        finally:
            _opened.pop()
        paths = (Path(path).absolute() for path in opened if not path.endswith((".py", ".pyc")))
        self.files_read |= {path for path in paths if self._holds(path) and path.is_file()}

    def used_files(self) -> dict[str, str]:
        """Return the paths of what it has imported and read, by names that are the same on every machine."""
        sources = {name: file for name, module in self.modules.items() if (file := getattr(module, "__file__", None))}
        return sources | {os.path.relpath(path, self.folder): str(path) for path in self.files_read}

    def _owns(self, name: str) -> bool:
        file = _own_file(name)
        return file is not None and (name.partition(".")[0] == self.package or self._holds(file))

    def _holds(self, path: Path) -> bool:
        """Whether it lies in its folders, and in no library or hidden cache there."""
        tops, path = [Path(entry).resolve() for entry in self.search_path], path.resolve()
        places = [path.relative_to(top).parts for top in tops if path.is_relative_to(top)]
        return not is_library(path) and any(not any(part.startswith(".") for part in parts) for parts in places)


def _own_file(name: str) -> Path | None:
    """Return the file or folder of an imported module, if it is plain Python and no library's."""
    facts = getattr(sys.modules.get(name), "__dict__", {})
    place = facts.get("__file__") or next(iter(facts.get("__path__") or ()), None)
    if not isinstance(place, str) or name.partition(".")[0] in ("flowiid", "__main__"):
        return None
    return Path(place) if Path(place).suffix in (".py", "") and not is_library(Path(place)) else None


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            _opened
            and event == "open"
            and not isinstance(arguments[0], int)
            and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            _opened[-1].append(os.fsdecode(arguments[0]))

    sys.addaudithook(note)


def file_hash(path: Path) -> str | None:
    """A comment in Python changes nothing. A script that this Python cannot read counts byte for byte."""
    if not path.exists():
        return None
    with suppress(FlowIIDError, ImportError):
        if path.suffix == ".py" and path.is_file():
            return digest(outline_of(path, "any.package.and.module"))
    return path_digest(path)


def module_hashes(module: str, folder: Path) -> dict[str, str]:
    """Return hashes of a module as its file is now, and of the user's modules that it imports. Nothing is run."""
    with UserCode(folder, module, fresh=True).active():
        return {name: code for name, code in code_hashes(module).items() if name.partition(".")[0] != "flowiid"}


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
