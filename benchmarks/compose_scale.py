"""Start-up time, round time and memory of `docker compose up --scale client=N`, on Linux.

    python benchmarks/compose_scale.py 100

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
from datetime import datetime
from pathlib import Path
from statistics import median

import psutil

from fedsiege.lab.records.stored import StoredRun

MIB = 1 << 20
FLOOR = 1536 * MIB
PROJECT = f"fedsiege-scale-{os.getpid()}"
COMPOSE = ["docker", "compose", "-p", PROJECT, "-f", Path(__file__).parents[1] / "compose.yaml"]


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


def watch(up, folder):
    """Peak memory: each process's own pages by role, and the drop in what the machine has free."""
    peaks = defaultdict(lambda: defaultdict(int))
    before = least = psutil.virtual_memory().available
    while up.poll() is None:
        least = min(least, psutil.virtual_memory().available)
        if least < FLOOR:
            up.kill()
            for process in processes(folder):  # quicker than asking the engine
                with suppress(psutil.Error):
                    process.kill()
            sys.exit("stopped: less than 1.5 GiB of memory was left")
        for process in processes(folder):
            with suppress(psutil.Error, IndexError):
                role, memory = peaks[process.cmdline()[2]], process.memory_info()
                role[process.pid] = max(role[process.pid], memory.rss - memory.shared)
        time.sleep(1)
    return {role: list(found.values()) for role, found in peaks.items()}, before - least


def measure(clients, folder):
    began = time.time()
    with (folder / "up.log").open("w") as log:
        command = [*COMPOSE, "up", "--scale", f"client={clients}"]
        peaks, drop = watch(subprocess.Popen(command, stdout=log, stderr=log), folder)
    ended = time.time()
    run = StoredRun(max((folder / "runs").iterdir()))
    at = {
        row["event"]: datetime.fromisoformat(row["time"]).timestamp() - began
        for row in run.rows("events")
    }
    rounds, updates = list(run.rows("rounds")), list(run.rows("updates"))
    return {
        "containers that exited 0": sum(
            one["State"]["Status"] == "exited" and one["State"]["ExitCode"] == 0
            for one in containers()
        ),
        "clients with an accepted update": len(
            {row["client"] for row in updates if row["outcome"] == "accepted"}
        ),
        "updates not accepted": sum(row["outcome"] != "accepted" for row in updates),
        "seconds until the server listened": at["listening"],
        "seconds until the last join": at["joined"],
        "seconds until round 1": at["started"],
        "seconds a round, median duration_s": median(row["duration_s"] for row in rounds),
        "seconds from round 1 to the report": at["finished"] - at["started"],
        "seconds in all": ended - began,
        "MiB in a client, median": median(peaks["client"]) / MIB,
        "MiB in a client, most": max(peaks["client"]) / MIB,
        "MiB in the server": max(peaks["server"]) / MIB,
        "MiB in all of them": sum(map(sum, peaks.values())) / MIB,
        "MiB less available on the machine": drop / MIB,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clients", type=int)
    parser.add_argument("--folder", type=Path, help="keeps the run; a temporary one if unset")
    arguments = parser.parse_args()
    folder = (arguments.folder or Path(tempfile.mkdtemp())).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ |= {"FEDSIEGE_FOLDER": str(folder), "FEDSIEGE_METRICS_PORT": "0"}
    try:
        for name, value in measure(arguments.clients, folder).items():
            print(f"{name:38}{round(value, 2):>10}", flush=True)
    finally:
        subprocess.run([*COMPOSE, "down", "--timeout=0"], check=False, capture_output=True)
        print(f"The run and compose's log are in {folder}.")


if __name__ == "__main__":
    main()
