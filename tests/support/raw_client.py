"""A worker written against the generated stubs alone, which does whatever its script says."""

import queue
import threading
from contextlib import suppress
from functools import cache

import grpc
import numpy as np

from fedsiege.core.layout import Layout
from fedsiege.core.packing import unpack
from fedsiege.core.task import TaskInfo
from fedsiege.proto import PROTOCOL_VERSION
from fedsiege.proto import federation_pb2 as pb
from fedsiege.proto.address import Address
from fedsiege.proto.federation_pb2_grpc import FederationStub
from fedsiege.proto.security import Security
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.task import build_task

PATIENCE = 120
_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
_building = threading.Lock()


def channel_to(address):
    return grpc.insecure_channel(address, _OPTIONS)


def token_for(address):
    """The metadata of a Join."""
    return (("token", Security().token_for(Address.parse(address, "address"))),)


def status_of(call):
    """The status code that a call ends with."""
    try:
        call()
    except grpc.RpcError as error:
        return error.code()
    return grpc.StatusCode.OK


def chunks_of(values):
    data = np.asarray(values, dtype="<f4").tobytes()
    return [pb.Chunk(data=data[at : at + (1 << 20)]) for at in range(0, len(data), 1 << 20)]


@cache
def _layout(setup):
    setup = unpack(setup)
    with _building:
        task = build_task(TaskInfo(**setup["info"]), MODELS.build(setup["model"]))
        return Layout.of(task.build_model())


class RawClient:
    """`script(client, task)` runs on a thread of its own for each task, and a report follows.

    Attributes:
        results: What the script returned, or the status that ended it, by round.
        over: Set when the control stream ends.
    """

    def __init__(self, address, worker=None, script=None, **joining):
        self.channel = channel_to(address)
        self.stub = FederationStub(self.channel)
        request = pb.JoinRequest(**{"protocol": PROTOCOL_VERSION, "worker": worker, **joining})
        self.place = self.stub.Join(request, PATIENCE, token_for(address))
        self.identity = (("worker", str(self.place.worker)), ("secret", self.place.secret))
        self.results, self.tasks, self.over = {}, [], threading.Event()
        self._script = script or RawClient.upload
        self._outbox = queue.SimpleQueue()
        self._cancelled = {}
        self.models, self._received = queue.SimpleQueue(), queue.SimpleQueue()

    def start(self):
        threading.Thread(target=self._follow, daemon=True).start()
        return self

    def close(self):
        self._outbox.put(None)
        self.channel.close()

    def send(self, **kind):
        self._outbox.put(pb.WorkerMessage(**kind))

    def download(self, identity=None, **request):
        return self.stub.Download(pb.DownloadRequest(**request), metadata=identity or self.identity)

    def fetch(self, **request):
        return b"".join(chunk.data for chunk in self.download(**request))

    def header(self, task, **claims):
        truth = {"task": task.id, "round": task.round, "client": task.client}
        return pb.UploadHeader(**{**truth, "num_examples": 1, "steps": 1, **claims})

    def metadata(self, task, identity=None, **claims):
        header = self.header(task, **claims).SerializeToString()
        return (*(identity or self.identity), ("header-bin", header))

    def upload_inline(self, task, values, **claims):
        """Send an update on the control stream, and return why it was refused, or nothing."""
        data = np.asarray(values, dtype="<f4").tobytes()
        self.send(update=pb.Update(header=self.header(task, **claims), data=data))
        return self._received.get(timeout=PATIENCE).error

    def upload(self, task, chunks=None, **claims):
        """Send an update, of zeros unless chunks are given, and return the call's status."""
        chunks = chunks_of(np.zeros(task.values)) if chunks is None else chunks
        metadata = self.metadata(task, **claims)
        return status_of(lambda: self.stub.Upload(iter(chunks), PATIENCE, metadata))

    def cancelled(self, task, timeout=PATIENCE):
        return self._cancelled[task.id].wait(timeout)

    def _follow(self):
        with suppress(grpc.RpcError, ValueError):  # ValueError: the channel was closed
            for message in self.stub.Control(iter(self._outbox.get, None), metadata=self.identity):
                if message.HasField("prepare"):
                    self.layout, order = _layout(self.fetch(item=pb.SETUP)), message.prepare
                    holds = {"client": order.client, "state_digest": order.state_digest}
                    self.send(ready=pb.Ready(layout_digest=self.layout.digest, **holds))
                elif message.HasField("task"):
                    self.tasks.append(message.task)
                    self._cancelled[message.task.id] = threading.Event()
                    threading.Thread(target=self._work, args=[message.task], daemon=True).start()
                elif message.HasField("model"):
                    self.models.put(message.model)
                elif message.HasField("received"):
                    self._received.put(message.received)
                elif message.HasField("cancel"):
                    self._cancelled.get(message.cancel.task, threading.Event()).set()
                else:
                    break
        self._outbox.put(None)
        self.over.set()
        for event in list(self._cancelled.values()):
            event.set()

    def _work(self, task):
        with suppress(ValueError):
            try:
                self.results[task.round] = self._script(self, task)
            except grpc.RpcError as error:
                self.results[task.round] = error.code()
        self.send(report=pb.Report(task=task.id))
