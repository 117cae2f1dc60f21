"""Output folders, which appear whole or not at all."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import scratch_beside
from flowiid.common.listing import list_files
from flowiid.common.locks import exclusive

RECEIPT = ".flowiid"  # lists what we put in an output folder


def _visible_files(folder: Path) -> set[str]:
    return {file.name for file in list_files(folder)}


def require_replaceable(folder: Path, kind: str) -> None:
    """Refuse an output folder that holds any file but those of an earlier output of this kind."""
    if not folder.exists():
        return
    receipt = json.loads((folder / RECEIPT).read_bytes()) if (folder / RECEIPT).exists() else {}
    present = _visible_files(folder) if receipt else {path.name for path in folder.iterdir()} - {".DS_Store"}
    if foreign := present - set(receipt.get(kind, ())):
        raise FlowIIDError(
            f"{folder} holds files that this command did not write ({some(sorted(foreign), 2)}). Choose another --out."
        )


def publish(finished: Path, folder: Path, kind: str) -> None:
    """Put a finished folder in the place of `folder`, which may be on another disk."""
    (finished / RECEIPT).write_text(json.dumps({kind: sorted(_visible_files(finished))}))
    require_replaceable(folder, kind)  # again, since the work may have taken days
    folder = folder.resolve()
    incoming, outgoing = scratch_beside(folder), scratch_beside(folder)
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
        scratch = scratch_beside(folder.resolve())
        scratch.mkdir()
        try:
            yield scratch
            publish(scratch, folder, kind)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
