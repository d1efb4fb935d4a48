"""The kernel worker's own program: map global memory, then enter each library it is told to.

It runs as a script with no site-packages, so it starts in a few milliseconds.
"""

import ctypes
import mmap
import os
import queue
import resource
import sys
import threading
from contextlib import suppress

HEAP_LIMIT_BYTES = 1 << 30


def map_global_memory(fd: int, base: int, size: int) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64)
    if libc.mmap(base, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, fd, 0) != base:
        sys.exit(f"cannot map global memory at {base:#x}")


def listen(paths: "queue.SimpleQueue[str]") -> None:
    """End when the parent does, even in the middle of an endless kernel."""
    for line in sys.stdin:
        paths.put(os.fsdecode(bytes.fromhex(line)))
    os._exit(0)


def main() -> None:
    map_global_memory(*map(int, sys.argv[1:]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError, ValueError):  # a kernel that allocates without end must fail alone
        resource.setrlimit(resource.RLIMIT_DATA, (HEAP_LIMIT_BYTES, HEAP_LIMIT_BYTES))
    paths: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=listen, args=(paths,), daemon=True).start()
    while True:
        ctypes.CDLL(paths.get()).labkit_serve()


if __name__ == "__main__":
    main()
