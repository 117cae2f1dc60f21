"""Keeps large buffers with the process."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from malloc.h


def reuse_freed_memory() -> None:
    """Stop glibc from unmapping every freed image or tensor, only to fault its pages in again for the next.

    This holds for the whole process. Commands call it, and from Python only the torch engine does.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_MAX, 0)
        mallopt(_ARENA_MAX, 1)
        mallopt(_TRIM_THRESHOLD, 2**31 - 1)
