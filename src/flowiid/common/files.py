"""Hashing, locking and atomic writing."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.listing import list_files

_RECEIPT = ".flowiid"  # lists what we put in an output folder


def digest(*parts: object) -> str:
    """Return a short hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The "._" prefix keeps what a killed run leaves behind out of every dataset listing.
    return path.with_name(f"._{uuid.uuid4().hex[:12]}{path.suffix}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces the file `path` only if the block succeeds."""
    scratch = _scratch_beside(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomic(path: Path, content: str | bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, value: Any) -> None:
    write_atomic(path, json.dumps(value, indent=1, sort_keys=True) + "\n")


def _visible_files(folder: Path) -> set[str]:
    return {file.name for file in list_files(folder)}


def require_replaceable(folder: Path, kind: str) -> None:
    """Refuse an output folder that holds any file but those of an earlier output of this kind."""
    if not folder.exists():
        return
    receipt = json.loads((folder / _RECEIPT).read_bytes()) if (folder / _RECEIPT).exists() else {}
    present = _visible_files(folder) if receipt else {path.name for path in folder.iterdir()} - {".DS_Store"}
    if foreign := present - set(receipt.get(kind, ())):
        raise FlowIIDError(
            f"{folder} holds files that this command did not write ({some(sorted(foreign), 2)}). Choose another --out."
        )


def publish(finished: Path, folder: Path, kind: str) -> None:
    """Put a finished folder in the place of `folder`, which may be on another disk."""
    (finished / _RECEIPT).write_text(json.dumps({kind: sorted(_visible_files(finished))}))
    require_replaceable(folder, kind)  # again, since the work may have taken days
    folder = folder.resolve()
    incoming, outgoing = _scratch_beside(folder), _scratch_beside(folder)
    shutil.move(finished, incoming)
    if folder.exists():
        folder.rename(outgoing)
    incoming.rename(folder)
    shutil.rmtree(outgoing, ignore_errors=True)


@contextmanager
def atomic_folder(folder: Path, kind: str) -> Iterator[Path]:
    """Yield an empty folder that replaces `folder` only if the block succeeds."""
    require_replaceable(folder, kind)
    with exclusive(folder):
        scratch = _scratch_beside(folder.resolve())
        scratch.mkdir()
        try:
            yield scratch
            publish(scratch, folder, kind)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def exclusive(output: Path) -> Iterator[None]:
    """Keep a second command away from `output`. The system frees the lock when its holder dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(cache_folder("locks") / digest(output.resolve()))
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise FlowIIDError(
            f"Another flowiid command is writing {output}. Wait for it, or choose another --out."
        ) from error
    try:
        yield
    finally:
        lock.release()


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flowiid" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise FlowIIDError(f"{folder} needs {needed / 1e9:.1f} GB, and its disk has {free / 1e9:.1f} GB free.")
