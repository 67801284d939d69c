"""Looking at and emptying one file's share of the page cache."""

import ctypes
import mmap
import os
from pathlib import Path

import numpy as np


def evict(path: Path) -> None:
    """Makes the file cold, if no process has it mapped."""
    with path.open("rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cached_bytes(path: Path) -> int:
    mapped = np.memmap(path, np.uint8, "r")
    flags = np.zeros(-(-mapped.size // mmap.PAGESIZE), np.uint8)
    arguments = map(ctypes.c_size_t, (mapped.ctypes.data, mapped.size, flags.ctypes.data))
    if ctypes.CDLL(None, use_errno=True).mincore(*arguments):
        raise OSError(ctypes.get_errno(), f"cannot see what is cached of {path}")
    return int(np.count_nonzero(flags & 1)) * mmap.PAGESIZE
