"""Messages over a socket pair. `include/labkit/channel.h` is the other end."""

import socket
import struct

_HEADER = struct.Struct("qq")  # the kind of message, and the length of what follows
_LIMIT_BYTES = 1 << 30
_READ_BYTES = 4096  # a small message costs one system call each way


class Closed(Exception):
    """The other process has ended, or is no longer making sense."""


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._received = bytearray()

    def send(self, kind: int, payload: bytes | memoryview = b"") -> None:
        header = _HEADER.pack(kind, len(payload))
        try:
            for part in (header + payload,) if len(payload) < _READ_BYTES else (header, payload):
                self.socket.sendall(part)
        except ConnectionError:
            raise Closed from None

    def receive(self) -> tuple[int, bytearray]:
        """Raises TimeoutError if the socket has a timeout and nothing comes; nothing is lost."""
        self._fill(_HEADER.size)
        kind, length = _HEADER.unpack_from(self._received)
        if not 0 <= length <= _LIMIT_BYTES:
            raise Closed
        self._fill(end := _HEADER.size + length)
        payload = self._received[_HEADER.size : end]
        del self._received[:end]
        return kind, payload

    def _fill(self, size: int) -> None:
        while (missing := size - len(self._received)) > 0:
            try:
                data = self.socket.recv(min(max(missing, _READ_BYTES), 1 << 20))
            except ConnectionError:
                data = b""
            if not data:
                raise Closed
            self._received += data


def pack(*words: int) -> bytes:
    """Integers as 64-bit words, signed or not."""
    return struct.pack(f"{len(words)}Q", *(word % 2**64 for word in words))


def unpack(payload: bytes | bytearray) -> list[int]:
    return memoryview(payload).cast("q").tolist()
