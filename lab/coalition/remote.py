"""An attacker's end of the coalition service."""

from collections.abc import Callable
from typing import Any

import grpc
import torch
from torch import Tensor

from ...client.behaviour import Job
from ...core.errors import RunError
from ...core.packing import pack, unpack
from ...proto import chunks
from ...proto.coalition_pb2 import Parcel
from .note import AttackerNote

Memory = dict[str, tuple[str, bytes]]
"""Lasting state that this process has fetched before, with its digest, by key."""


class RemoteCoalition:
    """Implements `core.coalition.Coalition` for one task. Payloads cross its emulated link."""

    def __init__(
        self,
        job: Job,
        note: AttackerNote,
        credential: str,
        memory: Memory,
        after_call: Callable[[], None],
    ) -> None:
        self._after_call = after_call
        self.members = note.members
        self.bytes_moved = 0
        self._job, self._digests, self._memory = job, note.lasting, memory
        self._from: dict[str, Any] = {
            "client": job.task.client,
            "round": job.task.round,
            "idle": job.task.idle,
            "credential": credential,
        }

    def publish(self, topic: str, payload: Any) -> None:
        self._put(Parcel(shelf=Parcel.ROUND, topic=topic, **self._from), payload)

    def remember(self, key: str, payload: Any) -> None:
        self._put(Parcel(shelf=Parcel.LASTING, topic=key, **self._from), payload)

    def wait(self, topic: str, sender: int) -> Any | None:
        return self._await(Parcel(shelf=Parcel.ROUND, topic=topic, sender=sender, **self._from))

    def honest_updates(self) -> dict[int, Tensor]:
        return dict(self._await(Parcel(shelf=Parcel.HONEST, **self._from)) or {})

    def hold(self, steps: int, together: int | None = None) -> int:
        """It keeps its process, so that no other task stands between it and its upload."""
        self._job.pace.compute()
        parcel = Parcel(shelf=Parcel.HOLD, steps=steps, together=together or 0, **self._from)
        data = self._get(parcel)
        self._moved(b"", waited=True)
        return int(unpack(data))

    def recall(self, key: str) -> Any | None:
        if key not in self._digests:
            return None
        if self._memory.get(key, ("",))[0] != self._digests[key]:
            self._job.pace.compute()
            data = self._get(Parcel(shelf=Parcel.LASTING, topic=key, **self._from))
            self._moved(data, waited=False)
            self._memory[key] = (self._digests[key], data)
        return unpack(self._memory[key][1])

    def _await(self, parcel: Parcel) -> Any | None:
        # The tasks that run meanwhile reseed torch's global streams.
        gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
        self._job.pace.compute()
        with torch.random.fork_rng(gpus), self._job.waiting():
            data = self._get(parcel)
            self._moved(data, waited=not self._job.task.idle)
        return unpack(data) if data else None

    def _get(self, parcel: Parcel) -> bytes:
        get: Any = self._job.link.channel.unary_stream(
            "/fedsiege.v1.Coalition/Get", Parcel.SerializeToString
        )
        self._job.watch(call := get(parcel))
        try:
            data = b"".join(map(chunks.decode, call))
        except grpc.RpcError as error:
            self._job.interrupt()
            if error.code() == grpc.StatusCode.PERMISSION_DENIED:
                raise RunError(f"the coalition refused it: {error.details()}") from None
            if error.code() != grpc.StatusCode.NOT_FOUND:
                raise
            return b""
        return data

    def _put(self, parcel: Parcel, payload: Any) -> None:
        put: Any = self._job.link.channel.stream_unary("/fedsiege.v1.Coalition/Put")
        data, metadata = pack(payload), (("header-bin", parcel.SerializeToString()),)
        self._job.pace.compute()
        self._moved(data, waited=False)
        self._job.watch(call := put.future(chunks.encode(data), metadata=metadata))
        try:
            call.result()
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise RunError(
                    f"the coalition refused '{parcel.topic}': {error.details()}"
                ) from None
            raise
        self._job.pace.resume(waited=False)

    def _moved(self, data: bytes, waited: bool) -> None:
        self.bytes_moved += len(data)
        self._job.pace.resume(waited)
        self._job.pace.transfer(len(data))
        self._after_call()
