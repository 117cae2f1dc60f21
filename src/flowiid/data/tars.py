"""Writes and reads the samples of a WebDataset tar, through webdataset itself."""

import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from flowiid.common.files import atomic, digest

Row = dict[str, Any]  # of the manifest
Record = dict[str, Any]  # a sample as webdataset takes it: `__key__`, and the bytes of each member


@cache
def _webdataset() -> ModuleType:
    """Import webdataset as it is without torch, whose import takes as long as converting a hundred frames."""
    if "torch" in sys.modules:
        return import_module("webdataset")
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        return import_module("webdataset")
    finally:
        # This copy stays ours alone, so that a later import by the user gets torch's datasets.
        for name in [name for name in sys.modules if name.partition(".")[0] in ("torch", "webdataset")]:
            del sys.modules[name]


def write_tar(path: Path, records: Iterable[tuple[Row, Record]]) -> list[Row]:
    """Write the records, and return their rows with each one's place in the tar. A rejected frame's record is empty."""
    rows = []
    with (
        atomic(path) as scratch,
        scratch.open("wb", buffering=2**20) as stream,
        _webdataset().TarWriter(stream, encoder=False, mtime=0) as writer,  # a fixed time gives the same bytes each run
    ):
        for row, record in records:
            if record:
                offset = writer.tarstream.offset
                writer.write(record)
                row = row | {"offset": offset, "length": writer.tarstream.offset - offset}
            rows.append(row)
    return rows


def sample_digests(path: Path) -> list[str]:
    """Read a tar as a user's loader would. Return a hash of each sample's contents, whatever the tar's layout."""
    reading, digests = _webdataset().tariterators, []
    with path.open("rb") as stream:
        for sample in reading.group_by_keys(reading.tar_file_expander([{"url": path.name, "stream": stream}])):
            members = {name: content for name, content in sample.items() if not name.startswith("__")}
            digests.append(digest({name: hashlib.sha256(content).hexdigest() for name, content in members.items()}))
    return digests
