"""Keeps page faults out of the timings. They would cost more than the codecs do, and hit hardest the one
that allocates the most."""

import ctypes

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8

libc = ctypes.CDLL(None)


def keep_freed_memory() -> None:
    """Makes glibc serve every thread and size from one heap that never shrinks."""
    for parameter, value in ((M_TRIM_THRESHOLD, -1), (M_MMAP_MAX, 0), (M_ARENA_MAX, 1)):
        if not libc.mallopt(parameter, value):
            raise OSError(f"mallopt refused the parameter {parameter}")


def warm(size: int) -> None:
    """Leaves at least `size` free bytes in the heap that have been written to."""
    touched = b"\1" * size
    del touched
