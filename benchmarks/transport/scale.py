"""A round's cost by the number of connected clients, all invited, opened from four processes."""

import argparse
import asyncio
import multiprocessing
import re
import sys
import tempfile

import grpc
from watch import WARM_UP, start, watch

from fedsiege.core.files import allow_many_open
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.run.parts import build_parts
from fedsiege.proto import PROTOCOL_VERSION
from fedsiege.proto import federation_pb2 as pb
from fedsiege.proto.address import Address
from fedsiege.proto.federation_pb2_grpc import FederationStub
from fedsiege.proto.security import Security

PROCESSES = 4
OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


async def echo(address: str, worker: int, layout: str) -> None:
    async with grpc.aio.insecure_channel(address, OWN_CONNECTION) as channel:
        stub = FederationStub(channel)
        request = pb.JoinRequest(protocol=PROTOCOL_VERSION, worker=worker)
        token = Security().token_for(Address.parse(address, "--server"))
        place = await stub.Join(request, metadata=(("token", token),))
        identity = (("worker", str(worker)), ("secret", place.secret))
        control = stub.Control(metadata=identity)
        while not (message := await control.read()).HasField("stop"):
            if message.HasField("prepare"):
                ready = pb.Ready(client=message.prepare.client, layout_digest=layout)
                await control.write(pb.WorkerMessage(ready=ready))
            if not message.HasField("task"):
                continue
            task = message.task
            model = stub.Download(pb.DownloadRequest(task=task.id), metadata=identity)
            header = pb.UploadHeader(
                task=task.id, round=task.round, client=task.client, num_examples=1, steps=1
            )
            metadata = (*identity, ("header-bin", header.SerializeToString()))
            await stub.Upload([chunk async for chunk in model], metadata=metadata)
            await control.write(pb.WorkerMessage(report=pb.Report(task=task.id)))


def host(address: str, workers: range, layout: str) -> None:
    async def everyone() -> None:
        await asyncio.gather(*(echo(address, worker, layout) for worker in workers))

    allow_many_open()
    asyncio.run(everyone())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--parameters", type=int, default=10_000)
    asked = parser.parse_args()
    model = f"task.model.parameters={asked.parameters}"
    layout = build_parts(load_experiment("echo", [model, "device=cpu"])).model.layout.digest
    fork = multiprocessing.get_context("fork")
    print("| Clients | Round | For each client | Server CPU for each | Server peak |")
    print("|---|---|---|---|---|")
    for clients in asked.clients:
        rounds = max(4, 2000 // clients)
        size = f"clients={{population: {clients}, per_round: {clients}}}"
        with tempfile.TemporaryDirectory() as out:
            words = [model, size, f"rounds={WARM_UP + rounds + 2}", "--listen", ":0", "--out", out]
            server = start([sys.executable, "-P", "-m", "fedsiege", "server", "echo", *words])
            listening = next(line for line in server.stdout if line.startswith("listening"))
            address = re.findall(r"127\.0\.0\.1:\d+", listening)[0]
            for first in range(PROCESSES):
                share = range(first, clients, PROCESSES)
                fork.Process(target=host, args=(address, share, layout), daemon=True).start()
            cost = watch(server, rounds)
        print(
            f"| {clients:,} | {cost.seconds:.3f} s | {1e3 * cost.seconds / clients:.2f} ms "
            f"| {1e3 * cost.server_cpu_s / clients:.2f} ms "
            f"| {cost.server_peak_bytes / 1e6:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
