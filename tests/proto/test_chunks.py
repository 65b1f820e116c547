import random

import pytest
from google.protobuf.message import DecodeError

from fedsiege.core.errors import InputError
from fedsiege.proto import chunks
from fedsiege.proto import federation_pb2 as pb
from fedsiege.proto.address import Address
from fedsiege.proto.federation_pb2 import Chunk


@pytest.mark.parametrize("size", [1, 127, 128, 16383, 16384, 1 << 20, (2 << 20) + 5])
def test_our_bytes_are_protobufs(size):
    payload = random.Random(size).randbytes(size)
    messages = list(chunks.encode(payload))

    assert messages == [Chunk(data=bytes(chunks.decode(m))).SerializeToString() for m in messages]
    assert b"".join(Chunk.FromString(message).data for message in messages) == payload


def test_the_decoder_agrees_with_protobuf_on_any_bytes():
    draws, verdicts = random.Random(0), set()
    for _ in range(20_000):
        message = bytearray(
            Chunk(data=draws.randbytes(draws.choice([0, 1, 5, 127, 130]))).SerializeToString()
        )
        for _ in range(draws.randrange(3)):
            at = draws.randrange(min(len(message), 4) + 1)
            message[at : at + draws.randrange(2)] = draws.choices(
                b"\x00\x01\x0a\x10\x80\xff", k=draws.randrange(3)
            )
        try:
            expected = Chunk.FromString(bytes(message)).data
        except DecodeError:
            with pytest.raises(ValueError, match="not a Chunk"):
                chunks.decode(bytes(message))
            verdicts.add("refused")
        else:
            assert chunks.decode(bytes(message)) == expected
            verdicts.add("read")

    assert verdicts == {"read", "refused"}


@pytest.mark.parametrize(
    ("text", "shown", "loopback"),
    [
        (":80", "127.0.0.1:80", True),
        ("[::1]:1", "[::1]:1", True),
        (" server:5 ", "server:5", False),
    ],
)
def test_addresses(text, shown, loopback):
    address = Address.parse(text, "--listen")

    assert (str(address), address.is_loopback) == (shown, loopback)


@pytest.mark.parametrize("text", ["50051", "host:", "host:70000", "http://host:1"])
def test_what_is_no_address(text):
    with pytest.raises(InputError, match="--listen.*HOST:PORT"):
        Address.parse(text, "--listen")


@pytest.mark.parametrize("size", [1, 127, 128, 20_000, 1 << 20])
def test_inline_messages_are_what_protobuf_would_write(size):
    data, header = bytes(range(256)) * (size // 256) + bytes(size % 256), pb.UploadHeader(task=7)
    (chunk,) = chunks.encode(data)

    assert chunks.model_message(chunk) == pb.ServerMessage(model=data).SerializeToString()
    assert chunks.update_message(header, memoryview(data)) == (
        pb.WorkerMessage(update=pb.Update(header=header, data=data)).SerializeToString()
    )
