"""A receipt says which files of a folder flowiid wrote, and what they held. Only those, unchanged, may be replaced."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from flowiid.common.files import write_json
from flowiid.common.hashes import content_hashes
from flowiid.common.listing import File

RECEIPT = ".flowiid"
IN_STAGE = "FLOWIID_STAGE"  # set while a stage of the pipeline runs
_LITTER = re.compile(r"\.DS_Store|Thumbs\.db|\._.*")  # of file managers, and of our own killed commands
_COPYING_SECONDS = 2


@dataclass
class Receipt:
    kind: str
    # Each file's SHA-256; while it is being replaced, the old and the new one. Release 0.1.0 recorded none.
    files: dict[str, list[str]] = field(default_factory=dict)
    by_stage: bool = False  # DVC has a copy
    notes: dict[str, str] = field(default_factory=dict)  # the writer's own

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """A receipt that cannot be read vouches for nothing."""
        try:
            stored = json.loads((folder / RECEIPT).read_bytes())
            if "format" not in stored:
                ((kind, names),) = stored.items()
                return cls(kind, {name: [] for name in names})
            return cls(stored["kind"], dict(stored["files"]), stored["by_stage"], dict(stored["notes"]))
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    @classmethod
    def of(cls, folder: Path, kind: str) -> Self:
        """Return a receipt for all that a folder holds."""
        hashes = content_hashes(File(name, str(folder / name)) for name in entries(folder))
        return cls(kind, {file.name: [content] for file, content in hashes.items()}, IN_STAGE in os.environ)

    def write(self, folder: Path) -> None:
        write_json(folder / RECEIPT, {"format": 2, **vars(self)})

    @property
    def has_hashes(self) -> bool:
        return all(self.files.values())

    def edited(self, folder: Path, names: list[str]) -> list[str]:
        """Return those of these files of ours that have changed since."""
        if not self.has_hashes:  # the receipt was written last, and a copy is made within moments
            written = (folder / RECEIPT).stat().st_mtime + _COPYING_SECONDS
            return [name for name in names if (folder / name).stat().st_mtime > written]
        hashes = content_hashes(File(name, str(folder / name)) for name in names)
        return sorted(file.name for file, content in hashes.items() if content not in self.files[file.name])


def entries(folder: Path, prefix: str = "") -> Iterator[str]:
    """Yield the names of a folder's files, less litter. A hidden folder, or a link to a folder, counts as one file."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
            yield from entries(Path(entry.path), f"{prefix}{entry.name}/")
        elif not _LITTER.fullmatch(entry.name) and prefix + entry.name != RECEIPT:
            yield prefix + entry.name
