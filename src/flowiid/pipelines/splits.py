"""A workspace may pin the scenes and splits of a `folder` dataset. `flowiid upgrade` does so for those that it has."""

from pathlib import Path

from flowiid.common.places import workspace_root
from flowiid.data.pins import Pins
from flowiid.data.sources import SOURCES, Source
from flowiid.data.sources.folder import pinned_folder
from flowiid.pipelines.layout import PINS
from flowiid.pipelines.raw_paths import known_paths


def source_of(kind: str, dataset: str, root: Path = Path()) -> Source:
    path = root / PINS / f"{dataset}.json"
    return pinned_folder(Pins.load(path)) if kind == "folder" and path.exists() else SOURCES[kind]


def pinned_source(kind: str | None, folder: Path) -> Source | None:
    """For a command that is given a dataset of the workspace by its path."""
    if (root := workspace_root()) is None or kind not in (None, "folder") or not (root / PINS).exists():
        return None
    names = (name for name, path in known_paths().items() if path.resolve() == folder.resolve())
    return next((source_of("folder", name, root) for name in names if (root / PINS / f"{name}.json").exists()), None)
