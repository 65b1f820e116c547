"""Messages that carry a model, written and read without protobuf's copy of the payload.

The bytes on the wire are what protobuf would write, so stock stubs can speak to us.
"""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from .federation_pb2 import Chunk, ServerMessage, Update, UploadHeader, WorkerMessage

CHUNK_BYTES = 2 << 20


def encode(payload: bytes | memoryview) -> Iterator[bytes]:
    view = memoryview(payload).cast("B")
    for start in range(0, len(view), CHUNK_BYTES):
        piece = view[start : start + CHUNK_BYTES]
        yield b"".join((_prefix(len(piece)), piece))


def decode(message: bytes) -> memoryview:
    """A serialised chunk's payload. Raises ValueError if it is no chunk."""
    if (payload := sole_field(message, Chunk.DATA_FIELD_NUMBER)) is not None:
        return payload
    try:
        return memoryview(Chunk.FromString(message).data)
    except DecodeError:
        raise ValueError("a message in the stream is not a Chunk") from None


def model_message(chunk: bytes) -> bytes:
    """A serialised `ServerMessage` whose model is this chunk's payload."""
    payload = decode(chunk)
    return b"".join((_prefix(len(payload), ServerMessage.MODEL_FIELD_NUMBER), payload))


def update_message(header: UploadHeader, payload: memoryview) -> bytes:
    """A serialised `WorkerMessage` that holds an `Update`."""
    head = Update(header=header).SerializeToString()
    head += _prefix(payload.nbytes, Update.DATA_FIELD_NUMBER)
    outer = _prefix(len(head) + payload.nbytes, WorkerMessage.UPDATE_FIELD_NUMBER)
    return b"".join((outer, head, payload))


def sole_field(message: bytes, field: int) -> memoryview | None:
    """The contents of a field numbered under 16, if the message holds nothing else."""
    for start in range(2, min(len(message), 6)):
        if message[:start] == _prefix(len(message) - start, field):
            return memoryview(message)[start:]
    return None


def _prefix(length: int, field: int = Chunk.DATA_FIELD_NUMBER) -> bytes:
    """The field's tag, then the length as a varint."""
    prefix = bytearray([field << 3 | 2])
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    prefix.append(length)
    return bytes(prefix)
