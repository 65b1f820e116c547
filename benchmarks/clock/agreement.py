"""Real processes judge the simulated engine: the sweep core.yaml on both, timed and compared.

    python benchmarks/clock/agreement.py --out DIR [--grid seed=0,1] [KEY=VALUE ...]

Run it on a quiet machine. It continues where it stopped, and adds up the time of its sittings.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

import fedsiege

ENGINES = ("processes", "simulated")
CASE = ["rule", "timing"]


def sweep(out: Path, engine: str, words: list[str]) -> float:
    command = ["sweep", Path(__file__).with_name("core.yaml"), f"engine={engine}", *words]
    cache = {"FEDSIEGE_CACHE": str(out.absolute() / "cache")}  # so the costs are measured here
    began = time.monotonic()
    subprocess.run(
        [sys.executable, "-P", "-m", "fedsiege", *command, "--out", out / engine],
        check=True,
        env=os.environ | cache,
        stdout=subprocess.DEVNULL,
    )
    return time.monotonic() - began


def figures(folder: Path) -> pd.DataFrame:
    """For each timed case: the median latency of honest updates kept, and means over seeds."""
    results = fedsiege.load(folder)
    cells, updates = results.cells, results.updates
    kept = updates[(updates.outcome == "accepted") & ~updates.malicious]
    table = cells.groupby(CASE)[["attacker_share.kept", "asr_during", "contended"]].mean()
    table["latency_ms"] = 1000 * kept.groupby(CASE).latency_s.median()
    return table.drop("none", errors="ignore").astype(float)


def compare(out: Path) -> None:
    real, simulated = (figures(out / engine) for engine in ENGINES)
    print("| Rule | Timing | Latency, ms | Error | Attackers' share | Error | Mean ASR | Error |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for case, row in real.iterrows():
        error = simulated.loc[case] - row
        print(
            f"| {' | '.join(case)} | {row.latency_ms:.0f} "
            f"| {error.latency_ms / row.latency_ms:+.1%} "
            f"| {row['attacker_share.kept']:.3f} | {error['attacker_share.kept']:+.3f} "
            f"| {row.asr_during:.3f} | {error.asr_during:+.3f} |"
        )
    print(f"\nContended: {real.contended.mean():.0%} of the runs on real processes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    asked, words = parser.parse_known_args()
    record = asked.out / "seconds.json"
    seconds = json.loads(record.read_text()) if record.exists() else dict.fromkeys(ENGINES, 0.0)
    for engine in ENGINES:
        seconds[engine] += sweep(asked.out, engine, words)
        record.write_text(json.dumps(seconds))
    compare(asked.out)
    real, simulated = seconds.values()
    print(f"Real processes: {real:.0f} s. Simulated: {simulated:.0f} s, or {simulated / real:.2f}.")


if __name__ == "__main__":
    main()
