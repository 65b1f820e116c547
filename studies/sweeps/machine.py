"""This machine's part of a sweep: its shard, and how many runs it takes at once."""

import math
import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from ...core.errors import InputError

_QUOTA = Path("/sys/fs/cgroup/cpu.max")
RUN_BYTES = 300 << 20  # a server and a worker, before their data and models
_MOST_JOBS = 1024


@dataclass(frozen=True)
class Machine:
    """`gpus` are as CUDA_VISIBLE_DEVICES names them, and `cluster` is Ray's address."""

    jobs: int | None = None
    gpus: tuple[str, ...] = ()
    shard: int = 0
    shards: int = 1
    cluster: str | None = None

    @classmethod
    def parse(
        cls, jobs: int | None, gpus: str | None, shard: str | None, cluster: str | None = None
    ) -> Self:
        if cluster is not None:
            _check_cluster(cluster, gpus)
        if jobs is not None and not 1 <= jobs <= _MOST_JOBS:
            raise InputError(f"--jobs takes 1 to {_MOST_JOBS}, found {jobs}.")
        match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", shard or "0/1")
        if not match or int(match[1]) >= int(match[2]):
            raise InputError(
                f"--shard is I/N with I from 0 to N - 1, as in 0/2 and 1/2. Found {shard!r:.40}."
            )
        return cls(jobs, visible_gpus(gpus) if gpus else (), int(match[1]), int(match[2]), cluster)

    def slots(
        self, run_bytes: int, free_bytes: int, wanted: tuple[str, ...] = ()
    ) -> list[str | None]:
        """One entry for each run at a time, which holds its GPU if it has one.

        `wanted` are the GPUs that the experiments ask for, which count if `--gpus` named none.
        """
        gpus, fitting = self.gpus or wanted, max(1, free_bytes // (run_bytes + RUN_BYTES))
        count = self.jobs or min(len(gpus) or _cores(), fitting)
        return [gpus[slot % len(gpus)] if gpus else None for slot in range(count)]


def visible_gpus(text: str) -> tuple[str, ...]:
    """A scheduler such as Slurm may have granted some GPUs only. The numbers count within them."""
    numbers = [word.strip().removeprefix("cuda:") for word in text.split(",")]
    if not all(re.fullmatch(r"\d{1,3}", number) for number in numbers):
        raise InputError(f"--gpus takes the GPUs' numbers, as in 0,1. Found {text!r:.40}.")
    if (granted := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return tuple(numbers)
    names = [name for name in granted.split(",") if name]
    if max(map(int, numbers)) >= len(names):
        raise InputError(
            f"--gpus {text}, but CUDA_VISIBLE_DEVICES grants {len(names)}. Count those from 0."
        )
    return tuple(names[int(number)] for number in numbers)


def _check_cluster(address: str, gpus: str | None) -> None:
    match = re.fullmatch(r"auto|[\w.:\[\]-]+:(\d{1,5})", address)
    if not match or int(match[1] or 0) > 65535:
        raise InputError(
            "--cluster takes the HOST:PORT of a Ray cluster's head, or auto, on a machine that has "
            f"joined that cluster. Found {address!r:.60}."
        )
    if gpus:
        raise InputError(
            "--gpus names this machine's GPUs, and with --cluster Ray chooses them. Leave it out, "
            "and set clients.device=cuda."
        )
    if find_spec("ray") is None:
        raise InputError(
            "--cluster needs an optional extra on every node: `pip install 'fedsiege[ray]'`."
        )


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    quota, period = _QUOTA.read_text().split() if _QUOTA.exists() else ("max", "1")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))
