"""Unpacks archives, never outside the target folder and never far beyond their own size."""

import filecmp
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import atomic, require_space
from flowiid.common.listing import MAX_FILE_BYTES

MAX_EXPANSION = 100  # times the archive's size; the datasets are images, which are already compressed
DAMAGE = zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError


def target_of(member: str, size: int, folder: Path) -> Path:
    target = folder / member
    if not target.resolve().is_relative_to(folder.resolve()):
        raise FlowIIDError(f"The archive member {member} would land outside {folder}, so the archive is refused.")
    if size > MAX_FILE_BYTES:
        raise FlowIIDError(f"The archive member {member} is past the limit of {MAX_FILE_BYTES >> 30} GiB for one file.")
    return target


def write_member(content: IO[bytes] | None, target: Path) -> None:
    assert content is not None
    with content, atomic(target) as scratch, scratch.open("wb") as stream:
        shutil.copyfileobj(content, stream)
        stream.flush()
        if target.exists() and not filecmp.cmp(target, scratch, shallow=False):
            raise FlowIIDError(f"{target} differs from the dataset's own file. Move it away, and fetch again.")


def _plan(members: Iterable[tuple[str, int]], archive: Path, folder: Path) -> dict[str, Path]:
    targets, total = {}, 0
    for name, size in members:
        if (total := total + size) > MAX_EXPANSION * archive.stat().st_size:
            raise FlowIIDError(f"{archive} expands past the limit of {MAX_EXPANSION} times its size, so it is refused.")
        targets[name] = target_of(name, size, folder)
    require_space(folder, total)
    return targets


def unpack(archive: Path, folder: Path) -> None:
    """Write the regular files. Links and devices are no part of any dataset."""
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                files = ((info.filename, info.file_size) for info in zipped.infolist() if not info.is_dir())
                for name, target in _plan(files, archive, folder).items():
                    write_member(zipped.open(name), target)
        else:
            with tarfile.open(archive) as tar:
                for name, target in _plan(
                    ((info.name, info.size) for info in tar if info.isfile()), archive, folder
                ).items():
                    write_member(tar.extractfile(name), target)
    except DAMAGE as error:
        raise FlowIIDError(f"{archive} is damaged. Delete it, and fetch again.") from error
