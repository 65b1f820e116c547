"""The wall time and memory of one `fedsiege run`: quickstart.py [KEY=VALUE ...]. Linux only."""

import hashlib
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from fedsiege.lab.records.stored import StoredRun


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as out:
        began, peak = time.perf_counter(), 0
        command = [sys.executable, "-P", "-m", "fedsiege", "run", *words, "--out", out]
        launcher = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while launcher.poll() is None:
            with suppress(psutil.TimeoutExpired, psutil.NoSuchProcess):
                launcher.wait(10)  # reading forty processes' maps takes CPU from them
                break
            with suppress(psutil.Error):
                family = [launcher, *launcher.children(recursive=True)]
                peak = max(peak, sum(process.memory_full_info().pss for process in family))
        seconds, run = time.perf_counter() - began, StoredRun(out)
        model = hashlib.sha256((run.path / "model.safetensors").read_bytes()).hexdigest()
        print(
            f"{len({row['pid'] for row in run.rows('updates')})} pids, "
            f"accuracy {run.summary['accuracy']:.3f}, ASR {run.summary['asr']:.3f}, "
            f"{seconds:.0f} s, {peak / 1e9:.2f} GB of PSS, model {model[:12]}"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
