"""The CPU time that a client takes to get ready for round 1, beyond importing torch.

    python benchmarks/deploy/client_start.py FOLDER

FOLDER holds another version's package as `fedsiege`, which is measured in turns with this one.
"""

import argparse
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

CLIENT = """
import gc, runpy, sys, threading, time
gc.disable()
import torch
gc.freeze()
gc.enable()
torch_s = time.process_time()

def tell():
    for _ in sys.stdin:
        print(torch_s, time.process_time() - torch_s, flush=True)

threading.Thread(target=tell, daemon=True).start()
runpy.run_module("fedsiege", run_name="__main__")
"""


@contextmanager
def python(folder: str, token: str, *words: str) -> Iterator["subprocess.Popen[str]"]:
    environment = {**os.environ, "PYTHONPATH": folder, "FEDSIEGE_TOKEN": token}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-P", *words]
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def measure(folder: str) -> tuple[float, float]:
    """Seconds for torch, and for the rest. The client then idles, as no other comes."""
    token = secrets.token_urlsafe()
    with tempfile.TemporaryDirectory() as out:
        serve = ("-m", "fedsiege", "server", "quickstart", "--listen", ":0", "--out", out)
        with python(folder, token, *serve) as server:
            address = next(re.search(r"on (\S+),", s)[1] for s in server.stderr if "listening" in s)
            next(line for line in server.stderr if line.startswith("waiting"))
            with python(folder, token, "-c", CLIENT, "client", "--server", address) as client:
                next(line for line in client.stderr if line.startswith("joined"))
                before, now = -1.0, 0.0
                while now > before + 0.005:
                    time.sleep(0.5)
                    print(file=client.stdin, flush=True)
                    before, (torch_s, now) = now, map(float, client.stdout.readline().split())
                return torch_s, now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--turns", type=int, default=5, help="the median is taken over these")
    asked = parser.parse_args()
    turns = [(measure(asked.folder), measure("")) for _ in range(asked.turns)]
    print("| Version | Importing torch | The rest | Over the other's |\n|---|--:|--:|--:|")
    for index, name in enumerate(("The other", "This one")):
        torch_s, rest_s = map(median, zip(*(turn[index] for turn in turns), strict=True))
        ratio = median(turn[index][1] / turn[0][1] for turn in turns)
        print(f"| {name} | {torch_s:.2f} s | {rest_s:.3f} s | {ratio:.2f} |")


if __name__ == "__main__":
    main()
