"""Running a C++ host program as a child process."""

import codecs
import os
import select
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import IO, TextIO

from labkit.bridge.channel import Closed
from labkit.bridge.child import Child, describe_signal
from labkit.compiler.driver import Source
from labkit.device.findings import Finding, Kind
from labkit.runtime import recording, state
from labkit.toolkit.build import build_program
from labkit.toolkit.remote_host import RemoteHost
from labkit.toolkit.server import Server


class _Relay:
    """Copies a child's output to `sys.stdout` or `sys.stderr`, where a notebook can see it."""

    def __init__(self, pipe: IO[bytes], to: TextIO) -> None:
        self.fd, self._to, self.is_open = pipe.fileno(), to, True
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        os.set_blocking(self.fd, False)

    def drain(self) -> None:
        with suppress(BlockingIOError):
            while data := os.read(self.fd, 1 << 16):
                self._to.write(self._decoder.decode(data))
            self.is_open = False


def run_program(origin: Source, arguments: Sequence[str] = ()) -> int:
    """Build and run a source with a `main`. Returns its exit status."""
    program = build_program(origin)
    relayed = sys.stdout is not sys.__stdout__
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    sys.stdout.flush()
    child = Child([origin.name, *arguments], (), executable=program, **(pipes if relayed else {}))
    host = RemoteHost(child.channel)
    with closing(child), state.LOCK, state.fresh(host, state.current().soc) as runtime:
        server = Server(runtime, host, origin, program.read_bytes())
        outputs = ((child.process.stdout, sys.stdout), (child.process.stderr, sys.stderr))
        relays = [_Relay(pipe, to) for pipe, to in outputs if pipe]
        with suppress(Closed):
            while True:
                sources = [child.channel.socket.fileno(), *(r.fd for r in relays if r.is_open)]
                ready = select.select(sources, [], [])[0]
                for relay in relays:
                    relay.drain()
                if sources[0] in ready:
                    server.serve(*child.channel.receive())
        status = child.process.wait()
        for relay in relays:
            relay.drain()
    if status < 0 and not server.crashed:
        message = f"the host program was ended by {describe_signal(-status)}, after this call"
        recording.report(Finding(Kind.CRASH, server.last_call, message))
    return status if status >= 0 else 128 - status
