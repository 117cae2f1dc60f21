"""The shard format: WebDataset tars, `manifest.parquet` with a row per frame, and `dataset.json`."""

import io
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.common.settings import Settings, Versioned
from flowiid.data.data_settings import Recipe
from flowiid.data.sample import Sample
from flowiid.data.tars import Record, Row
from flowiid.imaging.color import quantise

INDEX, MANIFEST = "dataset.json", "manifest.parquet"
MANIFEST_SCHEMA = pa.schema(
    dict.fromkeys(("key", "scene", "split", "source_file", "rejected", "shard", "marks"), pa.string())
    | dict.fromkeys(("offset", "length"), pa.int64())
    | dict.fromkeys(("tonemap_scale", "valid_share"), pa.float64())
)


_TAR_BLOCK, _TAR_NAME, _TAR_SIZE = 512, slice(0, 100), slice(124, 135)  # a header, and two of its fields
_NPY_PREAMBLE = 10  # it ends in the length of the header


class ShardEntry(Settings):
    sha256: str
    samples: int


class ShardIndex(Versioned):
    format: int = 2
    source: str
    recipe: Recipe
    manifest_sha256: str
    shards: dict[str, ShardEntry]


@dataclass(frozen=True)
class Stored:
    """A sample as a shard holds it. The image is stored only where it is more than albedo × shading."""

    albedo: NDArray[np.uint16]  # H×W×3, linear, 65535 is 1
    shading: NDArray[np.uint16]  # H×W×1 or H×W×3
    mask: NDArray[np.bool_]  # H×W
    image: NDArray[np.uint16] | None = None


def encode(sample: Sample) -> Record:
    """Return a WebDataset record. Arrays are `.npy`, since both webdataset and datasets read PNG at 8 bits."""
    # A dot in a key would merge samples, and datasets skips a name that starts with "__". The hash keeps apart the keys
    # that differ only in such characters.
    readable = re.sub(r"[^A-Za-z0-9-]", "_", sample.key)[-64:].lstrip("_")
    facts = {"key": sample.key, "scene": sample.scene, "split": sample.split}
    record: Record = {"__key__": f"{readable}-{digest(sample.key)[:8]}", "json": json.dumps(facts).encode()}
    layers = {name: sample.truth[name] for name in ("albedo", "shading")}
    if "residual" in sample.truth:  # which can be negative, and follows exactly from the image
        layers["image"] = sample.image
    arrays = {"mask": sample.mask, **{name: quantise(layer) for name, layer in layers.items()}}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array)
        record[f"{name}.npy"] = buffer.getvalue()
    return record


@lru_cache(maxsize=64)
def _opened(address: str, _process: int) -> tuple[Any, str]:
    """A remote file system does not survive a fork, so each process has its own."""
    return fsspec.url_to_fs(address)


def _arrays_in(members: memoryview) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the `.npy` members of a piece of a tar, uncopied. tarfile and NumPy would take most of the time."""
    at = 0
    while at < len(members):
        name, size = bytes(members[at:][_TAR_NAME]).rstrip(b"\0"), int(bytes(members[at:][_TAR_SIZE]), 8)
        content = members[at + _TAR_BLOCK :][:size]
        if name.endswith(b".npy"):
            start = _NPY_PREAMBLE + int.from_bytes(content[_NPY_PREAMBLE - 2 : _NPY_PREAMBLE], "little")
            shape, by_columns, dtype = _npy_header(bytes(content[:start]))
            yield (
                name.decode().split(".")[1],
                np.frombuffer(content[start:], dtype).reshape(shape, order="F" if by_columns else "C"),
            )
        at += _TAR_BLOCK + size + -size % _TAR_BLOCK


@lru_cache(maxsize=256)
def _npy_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    np.lib.format.read_magic(stream := io.BytesIO(header))
    return np.lib.format.read_array_header_1_0(stream)


class ShardFolder:
    """A folder of shards, local or at a URL. Any sample is one ranged read away."""

    def __init__(self, location: str | Path) -> None:
        self.location = str(location).rstrip("/")
        self.address = self.location if "://" in self.location else str(Path(location).expanduser().absolute())
        try:
            self.index = ShardIndex.parse(json.loads(self._fetch(INDEX)), f"{self.location}/{INDEX}")
        except ValueError as error:
            raise FlowIIDError(f"{self.location}/{INDEX} is damaged. Convert or pull it again.") from error
        try:
            self.manifest = pq.ParquetFile(pa.BufferReader(self._fetch(MANIFEST))).read(use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise FlowIIDError(f"{self.location}/{MANIFEST} is damaged. Convert or pull it again.") from error

    def digest(self) -> str:
        return digest(self.index.plain())

    def rows(self, split: str | None = None) -> list[Row]:
        return [row for row in self.manifest.to_pylist() if row["shard"] and split in (None, row["split"])]

    def _fetch(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        filesystem, root = _opened(self.address, os.getpid())
        try:
            return filesystem.cat_file(f"{root}/{name}", start=start, end=end)
        except OSError as error:
            raise FlowIIDError(
                f"{self.location}/{name} cannot be read. Shards come from `flowiid data convert` or `dvc pull`."
            ) from error

    def read(self, row: Row) -> Stored:
        content = self._fetch(row["shard"], row["offset"], row["offset"] + row["length"])
        if len(content) > row["length"]:  # a server that ignores ranges sends the whole shard
            content = content[row["offset"] : row["offset"] + row["length"]]
        try:
            return Stored(**dict(_arrays_in(memoryview(content))))
        except (ValueError, TypeError, EOFError, IndexError, SyntaxError, TokenError) as error:
            raise FlowIIDError(
                f"{self.location}/{row['shard']} is damaged at {row['key']}. Convert or pull it again."
            ) from error
