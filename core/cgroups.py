"""The memory limit that a container or a batch system such as Slurm has set for this process."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath


def memory_limit(root: Path = Path("/")) -> int | None:
    """The least over this process's control group and those that enclose it, in v1 or v2."""
    membership, limits = root / "proc/self/cgroup", []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / controllers
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = PurePosixPath(path.lstrip("/"))
        # A container may be told its group's name on the host, and see that group as the top.
        for enclosing in (group, *group.parents):
            with suppress(OSError, ValueError):  # ValueError: "max"
                limits.append(int((mount / enclosing / name).read_text()))
    return min(limits, default=None)


def slurm_memory() -> int | None:
    """What this job was given on this node. A site need not enforce it with a control group."""
    names = "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"
    values = (os.environ.get(name, "") for name in names)
    whole, each, cpus = (int(value) if value.isdecimal() else 0 for value in values)
    return (whole or each * cpus) << 20 or None
