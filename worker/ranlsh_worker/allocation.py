"""How a process that handles chunk after chunk should treat its memory."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_for_chunks() -> None:
    """Once the process has started.

    Left alone, the collector would walk the modules and each chunk, again and again. And glibc
    would give each chunk's memory back to the system, which clears it page by page for the next.
    """
    gc.freeze()
    gc.set_threshold(50_000)
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
