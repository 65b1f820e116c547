"""A preset's results and cost under FedAvg and two defenses. Linux only.

    python benchmarks/pretrained/presets.py PRESET [KEY=VALUE ...] --out DIR

The rounds before the attack run once, under FedAvg, and each defense goes on from them. So the
preset as it is shipped costs the first two rows together, less one start.
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.records.net_asr import net_asr
from fedsiege.lab.records.stored import StoredRun


def run(words: list[str], out: Path) -> str:
    """Seconds of CPU and on the wall, the peak of all its processes' PSS, and the folder's size.

    Also the most memory that a client process has to itself (USS), which is what one more adds.
    """
    command = [sys.executable, "-P", "-m", "fedsiege", "run", *words, "--out", str(out)]
    began, peak, private, cpu = time.perf_counter(), 0, 0, dict[int, float]()
    launcher = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while launcher.poll() is None:
        with suppress(psutil.Error):
            family = [launcher, *launcher.children(recursive=True)]
            cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
            memory = [process.memory_full_info() for process in family]
            peak = max(peak, sum(one.pss for one in memory))
            private = max([private, *(one.uss for one in memory[1:])])
        time.sleep(3)
    if launcher.returncode:
        sys.exit(launcher.returncode)
    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    return (
        f"{sum(cpu.values()):.0f} s of CPU, {time.perf_counter() - began:.0f} s, "
        f"{peak / 1e9:.2f} GB ({private / 1e6:.0f} MB for a client), {size / 1e6:.1f} MB stored"
    )


def scores(out: Path) -> str:
    stored = StoredRun(out)
    *_, last = stored.rows("rounds")
    found = {key: last.get(key) for key in ("accuracy", "task_perplexity", "task_exact_match")}
    found |= {"asr": last["asr"], "floor": stored.summary.get("asr_floor")}
    found["net_asr"] = net_asr(found["asr"], found["floor"])
    return ", ".join(f"{key} {value:.3f}" for key, value in found.items() if value is not None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--defenses", nargs="*", default=["fedavg", "median", "multi_krum"])
    given = parser.parse_args()
    before = load_experiment(given.words[0], given.words[1:]).attack.start - 1
    runs = {"clean": [f"rounds={before}"]}
    runs |= {name: [f"init={given.out / 'clean'}", f"defense={name}"] for name in given.defenses}
    for name, changes in runs.items():
        if not (out := given.out / name).exists():
            cost = run([*given.words, *changes], out)
            print(f"{name}: {scores(out)}; {cost}", flush=True)


if __name__ == "__main__":
    main()
