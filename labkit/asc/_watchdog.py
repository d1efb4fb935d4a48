"""Stopping a Python kernel that spins without issuing anything.

A thread does it, not a signal, since widgets run kernels off the main thread. It counts
processor time, so that a kernel that is paused in a debugger is left alone.
"""

import ctypes
import os
import threading
import time

from labkit.device.core import Core

_POLL_SECONDS = 0.25


class Stalled(BaseException):
    """Raised inside the kernel, at whichever line it has reached."""


class _Watchdog:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._watched: tuple[Core, int] | None = None

    def watch(self, core: Core) -> None:
        with self._lock:
            self._watched = core, threading.get_ident()
            if self._thread is None:
                self._thread = threading.Thread(target=self._poll, name="labkit", daemon=True)
                self._thread.start()

    def rest(self) -> None:
        with self._lock:
            self._watched = None

    def _poll(self) -> None:
        progress, since = None, 0.0
        while True:
            time.sleep(_POLL_SECONDS)
            with self._lock:
                if self._watched is None:
                    self._thread = None
                    return
                core, thread = self._watched
                if progress != (core, core.tick):
                    progress, since = (core, core.tick), time.process_time()
                elif time.process_time() - since > core.run.idle_seconds:
                    since = time.process_time()
                    raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
                    raise_in(ctypes.c_ulong(thread), ctypes.py_object(Stalled))


watchdog = _Watchdog()
