"""When glibc gives freed memory back to the system."""

import ctypes
import platform

# mallopt's parameters: M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD, whose limit is 32 MiB.
_SETTINGS = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20}


def keep_freed_memory() -> None:
    """By default every activation of a few MB is mapped and faulted in afresh, a tenth of a run."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in _SETTINGS.items():
            ctypes.CDLL(None).mallopt(parameter, value)


def return_freed_memory() -> None:
    """Hand back what finished work has left, so that it doesn't add to the next peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
