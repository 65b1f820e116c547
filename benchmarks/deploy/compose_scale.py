"""Start-up time, round time and memory of `docker compose up --scale client=N`, on Linux.

    python benchmarks/deploy/compose_scale.py 100

It removes its containers at the end, and kills them at once if the machine runs short of memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

from fedsiege.lab.records.stored import StoredRun

MIB = 1 << 20
PROJECT = f"fedsiege-scale-{os.getpid()}"
COMPOSE = ["docker", "compose", "-p", PROJECT, "-f", Path(__file__).parents[2] / "compose.yaml"]


def containers():
    listing = ["docker", "ps", "-aq", f"--filter=label=com.docker.compose.project={PROJECT}"]
    ids = subprocess.check_output(listing, text=True).split()
    return json.loads(subprocess.check_output(["docker", "inspect", *ids]))


def processes(folder):
    """The federation's processes, known by the folder that is mounted as their /work."""
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error, OSError):
            if process.info["name"] == "fedsiege" and folder.samefile(f"/proc/{process.pid}/cwd"):
                yield process


@dataclass
class Usage:
    """Attributes:
    peaks: Each process's most private memory, by role and process id.
    cpu: The CPU seconds that each had used when round 1 began.
    drop: The most that the machine's available memory fell.
    """

    peaks: dict = field(default_factory=lambda: defaultdict(lambda: defaultdict(int)))
    cpu: dict = field(default_factory=lambda: defaultdict(dict))
    drop: int = 0


def watch(up, folder, floor):
    usage, before = Usage(), psutil.virtual_memory().available
    while up.poll() is None:
        available = psutil.virtual_memory().available
        usage.drop = max(usage.drop, before - available)
        if available < floor:
            up.kill()
            for process in processes(folder):  # quicker than asking the engine
                with suppress(psutil.Error):
                    process.kill()
            sys.exit(f"stopped: only {available / MIB:.0f} MiB of memory were left")
        started = any('"started"' in log.read_text() for log in folder.glob("runs/*/events.jsonl"))
        for process in processes(folder):
            with suppress(psutil.Error, IndexError):
                role, memory = process.cmdline()[2], process.memory_info()
                peaks = usage.peaks[role]
                peaks[process.pid] = max(peaks[process.pid], memory.rss - memory.shared)
                if not started:
                    usage.cpu[role][process.pid] = sum(process.cpu_times()[:2])
        time.sleep(1)
    return usage


def torch_alone():
    """The CPU seconds of a container that only imports torch, as any client must."""
    code = "import gc; gc.disable(); import time, torch; print(time.process_time())"
    image = os.environ.get("FEDSIEGE_IMAGE", "fedsiege:local")
    command = ["docker", "run", "--rm", "--network=none", "--entrypoint=python", image, "-c", code]
    return median(float(subprocess.check_output(command)) for _ in range(3))


def measure(clients, folder, floor):
    began = time.time()
    with (folder / "up.log").open("w") as log:
        command = [*COMPOSE, "up", "--scale", f"client={clients}"]
        usage = watch(subprocess.Popen(command, stdout=log, stderr=log), folder, floor)
    ended = time.time()
    run, at = StoredRun(max((folder / "runs").iterdir())), defaultdict(list)
    for row in run.rows("events"):
        at[row["event"]].append(datetime.fromisoformat(row["time"]).timestamp() - began)
    rounds, updates, joins = list(run.rows("rounds")), list(run.rows("updates")), at["joined"]
    memory = {role: list(peaks.values()) for role, peaks in usage.peaks.items()}
    return {
        "accuracy": run.summary["accuracy"],
        "ASR": run.summary["asr"],
        "containers that exited 0": sum(
            one["State"]["Status"] == "exited" and one["State"]["ExitCode"] == 0
            for one in containers()
        ),
        "clients with an accepted update": len(
            {row["client"] for row in updates if row["outcome"] == "accepted"}
        ),
        "updates not accepted": sum(row["outcome"] != "accepted" for row in updates),
        "seconds until the server listened": at["listening"][0],
        "seconds until the second join": joins[1],
        "seconds until the last join": joins[-1],
        "seconds between joins, longest": max(later - one for one, later in pairwise(joins)),
        "seconds until round 1": at["started"][0],
        "seconds a round, median duration_s": median(row["duration_s"] for row in rounds),
        "seconds from round 1 to the report": at["finished"][0] - at["started"][0],
        "seconds in all": ended - began,
        "CPU s until round 1, median client": median(usage.cpu["client"].values()),
        "CPU s until round 1, server": max(usage.cpu["server"].values()),
        "CPU s to import torch alone": torch_alone(),
        "MiB in a client, median": median(memory["client"]) / MIB,
        "MiB in the server": max(memory["server"]) / MIB,
        "MiB less available on the machine": usage.drop / MIB,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clients", type=int)
    parser.add_argument("--folder", type=Path, help="keeps the run; a temporary one if unset")
    parser.add_argument("--keep-free", type=int, default=1536, help="MiB of memory")
    arguments = parser.parse_args()
    folder = (arguments.folder or Path(tempfile.mkdtemp())).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ |= {"FEDSIEGE_FOLDER": str(folder), "FEDSIEGE_METRICS_PORT": "0"}
    try:
        for name, value in measure(arguments.clients, folder, arguments.keep_free * MIB).items():
            print(f"{name:38}{round(value, 3):>10}", flush=True)
    finally:
        down = [*COMPOSE, "down", "--timeout=0", "--volumes"]
        subprocess.run(down, check=False, capture_output=True)
        print(f"The run and compose's log are in {folder}.")


if __name__ == "__main__":
    main()
