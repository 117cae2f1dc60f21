"""Stops glibc from unmapping every freed image or tensor, only to fault its pages in again for the next.

Both settings hold for the whole process, and do nothing on another system.
"""

import ctypes
import platform
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8  # from malloc.h


def _set(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for setting, value in settings.items():
            ctypes.CDLL(None).mallopt(setting, value)


@cache
def reuse_freed_images() -> None:
    """Keep up to 256 MB of freed buffers, of up to 32 MB each. Scoring asks for this, and is twice as fast for it."""
    _set({_MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**28})


def reuse_freed_memory() -> None:
    """Keep all that is freed. Commands ask for this, and from Python only the torch engine does."""
    reuse_freed_images()  # now, so that it cannot undo this later
    _set({_MMAP_MAX: 0, _ARENA_MAX: 1, _TRIM_THRESHOLD: 2**31 - 1})
