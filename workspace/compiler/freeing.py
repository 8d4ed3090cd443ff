"""Hands freed memory back to the system."""

import contextlib
import ctypes
import gc


def release_freed_memory() -> None:
    """glibc keeps what the interpreter's temporaries and the kernel compiler have freed, often hundreds of MB."""
    gc.collect()
    with contextlib.suppress(AttributeError, OSError, TypeError):  # other C libraries have no such call
        ctypes.CDLL(None).malloc_trim(0)
