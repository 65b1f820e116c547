"""A client's shard as bytes, on the wire and in the files that `client --data` reads."""

from pathlib import Path

from ...core.packing import pack, unpack
from ...core.task import Shard


def pack_shard(shard: Shard) -> bytes:
    return pack({"inputs": shard.inputs, "targets": shard.targets})


def unpack_shard(data: bytes) -> Shard:
    return Shard(**unpack(data))


def shard_file(folder: Path, client: int) -> Path:
    return folder / f"client-{client}.safetensors"
