"""Writes outputs whole or not at all, and never over anything that is not our own unchanged work."""

import filecmp
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import atomic, digest, file_digest, recall, remember, scratch_beside
from flowiid.common.locks import exclusive
from flowiid.common.receipts import Receipt, entries

# A site is published together with other files. In any other output, a stray file would be read as a part of it.
_SHARED = "site"


def require_replaceable(folder: Path, kind: str) -> tuple[Receipt, list[str]]:
    """Refuse a folder that cannot take this output. Return a receipt for our files in it, and the names of the rest."""
    if not folder.exists():
        return Receipt(kind), []
    if not folder.is_dir():
        raise FlowIIDError(f"{folder} is a file, and this command writes a folder. Choose another --out.")
    receipt, present = Receipt.read(folder) or Receipt(kind), list(entries(folder))
    if receipt.kind != kind:
        raise FlowIIDError(
            f"{folder} holds {receipt.kind} files, which this command did not write. Choose another --out."
        )
    foreign = [name for name in present if name not in receipt.files]
    if kind != _SHARED and (visible := [name for name in foreign if not _is_hidden(name)]):
        raise FlowIIDError(
            f"{folder} holds files that this command did not write ({some(visible, 2)}). Choose another --out."
        )
    ours = [name for name in present if name in receipt.files]
    if edited := receipt.edited(folder, ours):
        raise FlowIIDError(
            f"{folder / edited[0]} was edited, and would be replaced. Move or delete it, or choose another --out."
        )
    return Receipt(kind, {name: receipt.files[name] or [file_digest(folder / name)] for name in ours}), foreign


def require_apart(source: Path, out: Path) -> None:
    if source.resolve().is_relative_to(out.resolve()):
        raise FlowIIDError(f"{out} is what this command starts from, and would be replaced. Choose another --out.")


def _is_hidden(name: str) -> bool:
    return name.rpartition("/")[2].startswith(".")


def publish(finished: Path, folder: Path, kind: str) -> None:
    """Put a finished folder's files in `folder`, which may be on another disk, in place of our earlier ones."""
    new = Receipt.of(finished, kind)
    earlier, foreign = require_replaceable(folder, kind)  # again, since the work may have taken days
    for name in new.files.keys() - earlier.files.keys():
        if (path := folder / name).is_symlink() or (path.exists() and not _same(path, finished / name)):
            raise FlowIIDError(
                f"{path} is in the way: this command did not write it. Move it, or choose another --out."
            )
    folder = folder.resolve()
    if foreign or Path.cwd().is_relative_to(folder) or folder.is_mount():
        _replace_files(finished, folder, earlier, new)
    else:
        new.write(finished)
        _replace_folder(finished, folder)


def _same(first: Path, second: Path) -> bool:
    return first.is_file() and filecmp.cmp(first, second, shallow=False)


def _replace_folder(finished: Path, folder: Path) -> None:
    incoming, outgoing = scratch_beside(folder), scratch_beside(folder)
    shutil.move(finished, incoming)
    if folder.exists():
        shutil.copymode(folder, incoming)
        folder.rename(outgoing)
    incoming.rename(folder)
    shutil.rmtree(outgoing, ignore_errors=True)


def _replace_files(finished: Path, folder: Path, earlier: Receipt, new: Receipt) -> None:
    """Leave the folder and all else in it where they are. If this is cut short, the next run knows both sets."""
    shutil.move(finished, incoming := scratch_beside(folder / "incoming"))
    names = earlier.files.keys() | new.files.keys()
    Receipt(new.kind, {name: earlier.files.get(name, []) + new.files.get(name, []) for name in names}).write(folder)
    for name in new.files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(incoming / name, folder / name)
    for name in names - new.files.keys():
        (folder / name).unlink()
        with suppress(OSError):  # unless it holds more
            (folder / name).parent.rmdir()
    new.write(folder)
    shutil.rmtree(incoming)


@contextmanager
def atomic_folder(folder: Path, kind: str) -> Iterator[Path]:
    """Yield an empty folder whose files go to `folder` only if the block succeeds."""
    require_replaceable(folder, kind)
    with exclusive(folder):
        scratch = scratch_beside(folder.resolve())
        scratch.mkdir()
        try:
            yield scratch
            publish(scratch, folder, kind)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def single_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path for an output that is one file. The user's cache stands in for a receipt."""
    key = digest(path.resolve())
    with atomic(path) as scratch:
        yield scratch
        written = file_digest(scratch)
        if path.exists() and not (path.is_file() and file_digest(path) in (written, recall("written", key))):
            raise FlowIIDError(f"{path} exists, and this command did not write it as it is. Choose another --out.")
    remember("written", key, written)


class SharedFolder:
    """A folder to which files are added, run after run, among whatever else it holds. Lock it first."""

    def __init__(self, folder: Path, kind: str) -> None:
        self.folder, self.receipt = folder, Receipt.read(folder) or Receipt(kind)
        if self.receipt.kind != kind:
            raise FlowIIDError(
                f"{folder} holds {self.receipt.kind} files, which this command did not write. Choose another --out."
            )

    def may_write(self, name: str) -> bool:
        path = self.folder / name
        return not path.exists() or (path.is_file() and file_digest(path) in self.receipt.files.get(name, ()))

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a scratch path. A file that the receipt lacks, as after a kill, may be replaced by the same bytes."""
        path = self.folder / name
        with atomic(path) as scratch:
            yield scratch
            if not (self.may_write(name) or _same(path, scratch)):
                raise FlowIIDError(f"{path} exists, and this command did not write it as it is. Choose another --out.")
            self.receipt.files[name] = [file_digest(scratch)]

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as scratch:
            scratch.write_bytes(content)

    def save_receipt(self) -> None:
        if self.receipt.files:
            self.receipt.write(self.folder)
