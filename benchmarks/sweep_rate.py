"""Cells an hour in a sweep of the MLP on digits, beside another checkout of fedsiege.

    python benchmarks/sweep_rate.py FOLDER

FOLDER holds the other checkout under the name `fedsiege`. The two take turns, and run the same
command. This checkout is also timed without the controls that it adds to a sweep.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

CELLS, TURNS = 12, 2
SWEEP = [
    *("sweep", "quickstart", "task.model=mlp", "--grid=seed=0,1"),
    *("--grid=defense=fedavg,median,multi_krum", "--grid=attack.strategy=baseline,neurotoxin"),
]


def seconds(*words: str, **variables: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-P", "-m", "fedsiege", *SWEEP, *words, "--out", out]
        began = time.monotonic()
        subprocess.run(command, check=True, env=os.environ | variables, capture_output=True)
        return time.monotonic() - began


if __name__ == "__main__":
    turns = [
        (seconds(PYTHONPATH=sys.argv[1]), seconds(), seconds("--no-controls")) for _ in range(TURNS)
    ]
    for place, name in enumerate(("the other", "this one", "this one, without controls")):
        rate = 3600 * CELLS / statistics.median(turn[place] for turn in turns)
        ratio = statistics.median(turn[0] / turn[place] for turn in turns)
        print(f"{name}: {rate:,.0f} cells an hour, {ratio:.2f} times the other's")
