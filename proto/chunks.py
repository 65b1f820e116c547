"""`Chunk` messages, written and read without protobuf's copy of the payload.

The bytes on the wire are what protobuf would write, so stock stubs can speak to us.
"""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from .federation_pb2 import Chunk

CHUNK_BYTES = 1 << 20


def encode(payload: bytes | memoryview) -> Iterator[bytes]:
    view = memoryview(payload).cast("B")
    for start in range(0, len(view), CHUNK_BYTES):
        piece = view[start : start + CHUNK_BYTES]
        yield b"".join((_prefix(len(piece)), piece))


def decode(message: bytes) -> memoryview:
    """A serialised chunk's payload. Raises ValueError if it is no chunk."""
    for start in range(2, min(len(message), 6)):
        if message[:start] == _prefix(len(message) - start):
            return memoryview(message)[start:]
    try:
        return memoryview(Chunk.FromString(message).data)
    except DecodeError:
        raise ValueError("a message in the stream is not a Chunk") from None


def _prefix(length: int) -> bytes:
    """Field 1's tag, then the length as a varint."""
    prefix = bytearray(b"\x0a")
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    prefix.append(length)
    return bytes(prefix)
