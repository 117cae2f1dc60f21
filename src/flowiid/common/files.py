"""Short hashes, atomic writing, and the user's cache."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from flowiid.common.errors import FlowIIDError


def digest(*parts: object) -> str:
    """Return a short hash of values that JSON can hold. Stored fingerprints and seeds rest on it: never change it."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The "._" prefix keeps what a killed run leaves behind out of every dataset listing.
    return path.with_name(f"._{uuid.uuid4().hex[:12]}{path.suffix}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces the file `path` only if the block succeeds."""
    scratch = scratch_beside(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomic(path: Path, content: str | bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def json_text(value: Any) -> str:
    return json.dumps(value, indent=1, sort_keys=True) + "\n"


def write_json(path: Path, value: Any) -> None:
    write_atomic(path, json_text(value))


def user_caches() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def _cache_file(kind: str, key: str) -> Path:
    return user_caches() / "flowiid" / kind / f"{key}.json"


def remember(kind: str, key: str, value: Any) -> None:
    """Keep a value that could be worked out again. A home folder that is full or read-only only costs that time."""
    with suppress(OSError):
        write_atomic(_cache_file(kind, key), json.dumps(value))


def recall(kind: str, key: str) -> Any:
    try:
        return json.loads(_cache_file(kind, key).read_bytes())
    except (OSError, ValueError):
        return None


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise FlowIIDError(f"{folder} needs {needed / 1e9:.1f} GB, and its disk has {free / 1e9:.1f} GB free.")
