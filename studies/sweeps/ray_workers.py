"""A batch's runs on a Ray cluster. Ray places them, shares out GPUs, and retries lost ones."""

import logging
import math
import os
import pickle
import secrets
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...core import plugins, user_modules
from ...core.errors import FedsiegeError, InputError, RunError
from . import ray_node
from .cell import CellResult, CellSpec, run_cell
from .directory import SweepDirectory
from .locks import holding
from .machine import RUN_BYTES, Machine
from .preflight import Findings

log = logging.getLogger(__name__)

T = TypeVar("T")

_RETRIES = 3
_QUEUED = 256  # runs that Ray is told of beyond those that fit, so that a cluster can grow
_PATIENCE_S = 60


class RayWorkers:
    """This machine must be a node of the cluster. It may be one that offers no CPU."""

    def __init__(self, machine: Machine) -> None:
        assert machine.cluster
        _connect(machine.cluster)
        self._jobs, self._findings, self._plugins = machine.jobs, Findings(), _plugins()
        self._required = ray_node.Requirements(ray_node.code_digest())
        self._held, self._closed = ExitStack(), threading.Event()
        self._threads = ThreadPoolExecutor(machine.jobs or int(_total("CPU")) + _QUEUED)
        # Even with a GPU a worker is kept, since only its grandchildren open one.
        self._call = ray.remote(max_calls=0, max_retries=_RETRIES)(ray_node.call)
        try:
            self._check_nodes()
        except BaseException:
            self.close()
            raise

    def call(self, work: Callable[[], T], wants_gpu: bool) -> T:
        if list(self._plugins.files) != plugins.named():  # a sweep's file has added its own
            self._plugins = _plugins()
        gpus = self._gpu_share() if wants_gpu and _total("GPU") else 0
        return self._run(work, num_cpus=1, num_gpus=gpus)

    def slots(self, findings: Findings) -> list[str | None]:
        count = self._jobs or int(_total("GPU" if findings.gpus else "CPU"))
        return ["0" if findings.gpus else None] * max(count, 1)

    def prepare(self, findings: Findings, out: Path, inputs: Sequence[Path]) -> None:
        self._findings, lock = findings, self._required.lock
        if lock is None:
            lock = SweepDirectory(out).lock(f"cluster-{secrets.token_hex(8)}")
            self._held.callback(lock.unlink, missing_ok=True)
            self._held.enter_context(holding(lock))
        required = replace(self._required, lock=lock, inputs=inputs)
        if required != self._required:
            self._required = required
            self._check_nodes()

    def start(self, spec: CellSpec) -> Future[CellResult]:
        gpus = self._gpu_share() if spec.on_gpu else 0
        nodes = [node["Resources"] for node in _nodes() if node["Resources"].get("GPU", 0) >= gpus]
        largest: dict[str, float] = max(nodes, key=lambda node: node["CPU"], default={"CPU": 1})
        needed = self._findings.run_bytes + RUN_BYTES
        return self._threads.submit(
            self._run,
            partial(run_cell, spec),
            num_cpus=largest["CPU"] if spec.alone else 1,
            num_gpus=gpus,
            memory=int(min(needed, largest.get("memory", needed))),
            retry_exceptions=[RunError],  # its process was ended, as when its node is drained
        )

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)
        self._held.close()
        ray.shutdown()

    def _gpu_share(self) -> float:
        return 1 / math.ceil((self._jobs or 1) / max(_total("GPU"), 1))

    def _check_nodes(self) -> None:
        """Each call checks its own node too, which covers those that join later."""
        if not (nodes := _nodes()):
            raise InputError("--cluster: no node of it offers a CPU. Start at least one worker.")
        check = ray.remote(num_cpus=0)(ray_node.check)
        places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
        calls = [check.options(scheduling_strategy=at).remote(self._required) for at in places]
        for node, call in zip(nodes, calls, strict=True):
            try:
                self._result(call)
            except RunError as error:
                raise InputError(
                    f"--cluster: the node {node['NodeManagerHostname']} cannot run fedsiege: "
                    f"{error} Install it in the Python that runs Ray there."
                ) from None

    def _run(self, work: Callable[[], T], **options: Any) -> T:
        arguments = self._required, self._plugins, os.getcwd(), options["num_gpus"] > 0
        call = self._call.options(**options).remote(*arguments, pickle.dumps(work))
        needs = {"CPU": options["num_cpus"], "GPU": options["num_gpus"]}
        return pickle.loads(self._result(call, needs))  # type: ignore[no-any-return]

    def _result(self, call: Any, needs: dict[str, float] | None = None) -> Any:
        looked = time.monotonic()
        while not ray.wait([call], timeout=0.5)[0]:
            if self._closed.is_set():
                ray.cancel(call, force=True)
                raise CancelledError
            if needs and time.monotonic() > looked + _PATIENCE_S:
                looked = time.monotonic()
                needs = needs if _is_met(needs) else None
        try:
            return ray.get(call)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, FedsiegeError):
                raise cause from None
            lines = str(cause).strip().splitlines() or [""]
            said = lines[-1] if "Traceback" in str(cause) else lines[0]
            raise RunError(f"{type(cause).__name__}: {said.rstrip('.'):.300}.") from None


def _connect(address: str) -> None:
    advice = "Give the address that `ray start --head` printed, on a machine that has joined it."
    try:
        if address != "auto":  # Ray itself would go on trying for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), 10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"--cluster: cannot join Ray at {address}: {cause}. {advice}") from None


def _nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def _total(resource: str) -> float:
    return float(sum(node["Resources"].get(resource, 0) for node in _nodes()))


def _is_met(needs: dict[str, float]) -> bool:
    for node in _nodes():
        if all(node["Resources"].get(name, 0) >= amount for name, amount in needs.items()):
            return True
    log.warning("a run waits for a node with %g CPUs and %g GPUs to join", *needs.values())
    return False


def _plugins() -> ray_node.Plugins:
    files = {name: Path(name).read_bytes() for name in plugins.named()}
    names = set[str]().union(*map(user_modules.imported_names, files.values()))
    modules = {
        label if "/" in label else f"{label}.py": code
        for sources in user_modules.own_sources(names).values()
        for label, code in sources.items()
    }
    return ray_node.Plugins(files, modules)
