"""Messages over a socket pair. `include/labkit/channel.h` is the other end."""

import socket
import struct

_HEADER = struct.Struct("qq")  # the kind of message, and the length of what follows
_LIMIT_BYTES = 1 << 30


class Closed(Exception):
    """The other process has ended, or is no longer making sense."""


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, kind: int, payload: bytes | memoryview = b"") -> None:
        try:
            self.socket.sendall(_HEADER.pack(kind, len(payload)))
            if len(payload):
                self.socket.sendall(payload)
        except ConnectionError:
            raise Closed from None

    def receive(self) -> tuple[int, bytearray]:
        """Raises TimeoutError if the socket has a timeout and nothing comes."""
        header = bytearray(_HEADER.size)
        self._fill(header)
        kind, length = _HEADER.unpack(header)
        if not 0 <= length <= _LIMIT_BYTES:
            raise Closed
        payload = bytearray(length)
        self._fill(payload)
        return kind, payload

    def _fill(self, buffer: bytearray) -> None:
        rest = memoryview(buffer)
        while len(rest):
            try:
                count = self.socket.recv_into(rest)
            except ConnectionError:
                count = 0
            if not count:
                raise Closed
            rest = rest[count:]


def pack(*words: int) -> bytes:
    """Integers as 64-bit words, signed or not."""
    return struct.pack(f"{len(words)}Q", *(word % 2**64 for word in words))


def unpack(payload: bytes | bytearray) -> list[int]:
    return memoryview(payload).cast("q").tolist()
