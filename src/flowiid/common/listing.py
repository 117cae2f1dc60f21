"""Files as readers meet them: on a disk or inside a zip, in any letter case, among litter."""

import hashlib
import os
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import file_digest

MAX_DEPTH = 32
MAX_FILE_BYTES = 2**31


@dataclass(frozen=True, slots=True)
class File:
    name: str  # below the listed root, with forward slashes; an archive counts as a folder
    path: str
    member: str | None = None

    @classmethod
    def at(cls, path: str | Path) -> "File":
        return cls(Path(path).name, str(path))

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def folders(self) -> list[str]:
        return self.name.split("/")[:-1]

    def status(self) -> os.stat_result:
        """That of the file on the disk: for a member, its archive's."""
        with self._reading():
            return os.stat(self.path)  # noqa: PTH116 (pathlib is slow on a large corpus)

    def size(self) -> int:
        return _archive(self.path).getinfo(self.member).file_size if self.member else self.status().st_size

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._reading():
            if self.size() > MAX_FILE_BYTES:
                raise FlowIIDError(f"{self} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB for one file.")
            with _archive(self.path).open(self.member) if self.member else Path(self.path).open("rb") as stream:
                yield stream

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def digest(self) -> str:
        with self._reading():
            return hashlib.sha256(self.read()).hexdigest() if self.member else file_digest(Path(self.path))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise FlowIIDError(f"{self} cannot be read: {getattr(error, 'strerror', None) or error}.") from error

    def sketch(self) -> tuple[int, int]:
        """Return the size and a checksum that costs one block: it stands in for a hash of a large corpus."""
        if self.member:
            return self.size(), _archive(self.path).getinfo(self.member).CRC
        size = self.size()
        with Path(self.path).open("rb", buffering=0) as stream:
            stream.seek(size // 2)
            return size, zlib.crc32(stream.read(4096))

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """Yield a path to the content, for libraries that take nothing else."""
        if not self.member:
            yield self.path
            return
        with tempfile.NamedTemporaryFile(suffix=self.suffix) as copy:
            copy.write(self.read())
            copy.flush()
            yield copy.name


def _archive(path: str) -> zipfile.ZipFile:
    # Forked workers would share one file position, so each process opens its own.
    return _open_archive(path, os.getpid(), Path(path).stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _open_archive(path: str, _process: int, _modified: int) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise FlowIIDError(f"{path} is not a whole zip file. Download it again.") from error


def is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def list_files(root: Path, *, archives: bool = False) -> list[File]:
    """List every file below `root` by name, and with `archives` the members of its zips too."""
    if archives and root.is_file() and root.suffix.lower() == ".zip":
        found = _members(str(root), root.name)
    elif root.is_dir():
        found = _walk(str(root), "", archives, 0)
    else:
        raise FlowIIDError(f"{root} is not a folder." if root.exists() else f"{root} does not exist.")
    return sorted(found, key=lambda file: file.name)


def _walk(folder: str, prefix: str, archives: bool, depth: int) -> Iterator[File]:
    if depth > MAX_DEPTH:
        raise FlowIIDError(f"{folder} is nested more than {MAX_DEPTH} folders deep. Is there a loop of links?")
    for entry in os.scandir(folder):
        if is_litter(entry.name):
            continue
        name = prefix + unicodedata.normalize("NFC", entry.name)  # macOS stores accents decomposed
        if entry.is_dir():
            yield from _walk(entry.path, name + "/", archives, depth + 1)
        elif archives and name.lower().endswith(".zip"):
            yield from _members(entry.path, name)
        else:
            yield File(name, entry.path)


def _members(path: str, name: str) -> Iterator[File]:
    for member in _archive(path).namelist():
        if not member.endswith("/") and not any(map(is_litter, member.split("/"))):
            yield File(f"{name}/{member}", path, member)
