"""One writer for each output."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flowiid.common.errors import FlowIIDError


@contextmanager
def exclusive(output: Path, *, inside: bool = False) -> Iterator[None]:
    """Keep a second command, of any user, away from `output`. The system frees the lock when its holder dies.

    The lock lies beside an output that is replaced whole, and `inside` a folder that is added to.
    """
    from filelock import FileLock, Timeout

    place = output.resolve()
    path = place / "._flowiid.lock" if inside else place.with_name(f"._{place.name}.lock")
    made = not path.parent.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, mode=0o666)
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise FlowIIDError(
            f"Another flowiid command is writing {output}. Wait for it, or choose another --out."
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()  # while it is held, so that nobody can lock a file that is about to go
            if made:
                path.parent.rmdir()  # only if nothing was written
        lock.release()
