"""Hashes of files' contents. Each file is read once, and then known by its size and times."""

import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from flowiid.common.files import digest, recall, remember
from flowiid.common.listing import File, list_files
from flowiid.common.parallel import thread_count

_SETTLED_NANOSECONDS = 2 * 10**9  # some file systems round times this coarsely, and would hide a quicker second change


def content_hashes(files: Iterable[File], *, sketch: bool = False) -> dict[File, str]:
    """Return each file's SHA-256 or, with `sketch`, its size and the checksum of one block."""
    paths = {file: os.path.abspath(file.path) for file in files}  # noqa: PTH100 (pathlib is slow on a large corpus)
    if not paths:
        return {}
    key = digest(min(paths.values()), sketch)  # one memory for each set of files, near enough
    known: dict[str, str] = recall("hashes", key) or {}
    now, states = time.time_ns(), {}
    for file, path in paths.items():
        status = file.status()
        if now - max(status.st_mtime_ns, status.st_ctime_ns) > _SETTLED_NANOSECONDS:
            states[file] = f"{path}/{file.member} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    hashes = {file: known[state] for file, state in states.items() if state in known}
    if unknown := [file for file in paths if file not in hashes]:
        with ThreadPoolExecutor(thread_count()) as pool:
            read = (str(file.sketch()) for file in unknown) if sketch else pool.map(File.digest, unknown)
            hashes.update(zip(unknown, read, strict=True))
        remember("hashes", key, known | {state: hashes[file] for file, state in states.items()})
    return hashes


def folder_digest(folder: Path) -> str:
    """Return one hash of the names and contents of a folder's files, less what Python compiles there."""
    files = (file for file in list_files(folder) if "__pycache__" not in file.folders)
    return digest({file.name: content for file, content in content_hashes(files).items()})


def path_digest(path: Path) -> str:
    return folder_digest(path) if path.is_dir() else content_hashes([File.at(path)])[File.at(path)]
