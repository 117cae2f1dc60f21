"""Finds sources, metrics, methods and architectures by name: ours, a plugin's, or an installed package's.

A name is all that a protocol, a checkpoint or a result can say, so none of them can make code run.
"""

import os
import pkgutil
import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, TypeVar

from flowiid.common.errors import FlowIIDError, describe_failure
from flowiid.common.places import workspace_root
from flowiid.common.settings import read_yaml

Item = TypeVar("Item")

PLUGINS = "FLOWIID_PLUGINS"  # files or folders, separated as in PATH


class Registry(Generic[Item]):
    """The items of one kind. Each module of `package`, or with `folders` each of its folders, adds its own."""

    def __init__(self, kind: str, package: str, folders: bool = False) -> None:
        self.kind, self._package, self._folders = kind, package, folders
        self._items: dict[str, Item] = {}
        self._built_in: set[str] = set()
        self._loaded = False

    def add(self, name: str, item: Item) -> Item:
        """A plugin may define its own name again, as a notebook does, and may not take one of ours."""
        if self.is_built_in(name):
            raise FlowIIDError(f"flowiid has its own {self.kind} named {name}. Give yours another name.")
        self._items[name] = item
        return item

    def add_built_in(self, name: str, item: Item) -> Item:
        self._built_in.add(name)
        self._items[name] = item
        return item

    def is_built_in(self, name: str) -> bool:
        self._load_built_in()
        return name in self._built_in

    def find(self, name: str) -> Item | None:
        self._load_built_in()
        if name not in self._items:
            load_plugins(filter(None, os.environ.get(PLUGINS, "").split(os.pathsep)))
        if name not in self._items and (root := workspace_root()) and (root / "params.yaml").exists():
            load_listed_plugins(read_yaml(root / "params.yaml"), root)
        if name not in self._items and name in (installed := self._entry_points()).names:
            try:
                item = installed[name].load()
            except Exception as error:  # anybody's code
                raise FlowIIDError(f"The {self.kind} {name}: {describe_failure(error, 'while loading')}") from error
            self._items.setdefault(name, item)
        return self._items.get(name)

    def __getitem__(self, name: str) -> Item:
        if (item := self.find(name)) is None:
            raise FlowIIDError(
                f"There is no {self.kind} named {name}. Choose from: {', '.join(self.names())}. "
                "To add one, name its file with --plugin, or under `plugins` in params.yaml."
            )
        return item

    def names(self) -> list[str]:
        self._load_built_in()
        return sorted({*self._items, *self._entry_points().names})

    def _load_built_in(self) -> None:
        if not self._loaded:
            for module in pkgutil.iter_modules(import_module(self._package).__path__):
                if module.ispkg == self._folders:
                    import_module(f"{self._package}.{module.name}")
            self._loaded = True

    def _entry_points(self) -> Any:
        from importlib.metadata import entry_points

        return entry_points(group=f"flowiid.{self.kind}s")


def load_listed_plugins(params: Mapping[str, Any], root: Path) -> None:
    if isinstance(plugins := params.get("plugins"), list):
        load_plugins(root / Path(str(plugin)).expanduser() for plugin in plugins)


def load_plugins(paths: Iterable[str | Path]) -> None:
    """Import Python files or packages that the user has named, so that they can register what they define."""
    for path in (Path(path).expanduser().resolve() for path in paths):
        file = path / "__init__.py" if path.is_dir() else path
        if file.suffix != ".py" or not file.is_file():
            raise FlowIIDError(f"The plugin {path} is not a .py file, or a folder with an __init__.py.")
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            module = import_module(path.stem)
        except Exception as error:  # anybody's code
            raise FlowIIDError(f"The plugin {path}: {describe_failure(error, 'while loading')}") from error
        if Path(module.__file__ or "").resolve() != file:
            raise FlowIIDError(f"The plugin {path} has the name of another module. Rename it.")
