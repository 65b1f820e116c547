"""Times a server from outside, by the line that it prints after each round. Linux only."""

import re
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

WARM_UP = 2


@dataclass(frozen=True)
class Cost:
    """Per round after the warm-up, with everything that the server does between two rounds."""

    seconds: float
    server_cpu_s: float
    server_peak_bytes: int


def start(command: Sequence[object]) -> "subprocess.Popen[str]":
    words = [str(word) for word in command]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def watch(server: "subprocess.Popen[str]", rounds: int) -> Cost:
    """The server must run one round more than `WARM_UP + rounds`, so that it can still be read."""
    marks, said, peak = [], [], 0
    with server:
        for line in server.stdout or ():
            said.append(line)
            if re.match(rf"round ({WARM_UP}|{WARM_UP + rounds})\b", line):
                marks.append((time.perf_counter(), sum(psutil.Process(server.pid).cpu_times()[:2])))
                status = Path(f"/proc/{server.pid}/status").read_text()
                peak = 1024 * int(status.partition("VmHWM:")[2].split()[0])
    if server.returncode or re.search(r"^round .*(late|lost|invalid)", "".join(said), re.MULTILINE):
        raise SystemExit("".join(said))
    (began, cpu_before), (ended, cpu_after) = marks
    return Cost((ended - began) / rounds, (cpu_after - cpu_before) / rounds, peak)
