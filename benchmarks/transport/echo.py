"""A round that only moves the model: fedsiege, Flower and plain TCP, in turns."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from watch import WARM_UP, Cost, start, watch

CLIENTS = 10
SYSTEMS = ("fedsiege", "flower", "tcp")


def measure(system: str, parameters: int, rounds: int) -> Cost:
    total = WARM_UP + rounds + (1 if rounds < 20 else 20)
    with tempfile.TemporaryDirectory() as out:
        if system == "fedsiege":
            settings = (f"task.model.parameters={parameters}", f"rounds={total}", "--out", out)
            command = ["-P", "-m", "fedsiege", "run", "echo", *settings]
        else:
            command = [Path(__file__).with_name(f"{system}_echo.py"), parameters, CLIENTS, total]
        return watch(start([sys.executable, *command]), rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parameters", type=int, nargs="+", default=[11_173_962, 100_000])
    parser.add_argument("--systems", nargs="+", choices=[*SYSTEMS, "superlink"], default=SYSTEMS)
    parser.add_argument("--turns", type=int, default=3, help="the median is taken over these")
    parser.add_argument("--rounds", type=int, help="in a turn; by default, more for a small model")
    asked = parser.parse_args()
    print("| Model | System | Round | Against the first | Server CPU | Server peak |")
    print("|---|---|---|---|---|---|")
    for parameters in asked.parameters:
        rounds = asked.rounds or max(3, min(100, 10_000_000 // parameters))
        turns = [
            [measure(s, parameters, rounds) for s in asked.systems] for _ in range(asked.turns)
        ]
        for index, system in enumerate(asked.systems):
            costs = [turn[index] for turn in turns]
            ratio = statistics.median(turn[index].seconds / turn[0].seconds for turn in turns)
            server = (
                f"{statistics.median(cost.server_cpu_s for cost in costs):.3f} s "
                f"| {max(cost.server_peak_bytes for cost in costs) / 1e9:.2f} GB"
            )
            print(
                f"| {4 * parameters / 1e6:.1f} MB | {system} "
                f"| {statistics.median(cost.seconds for cost in costs):.3f} s | {ratio:.2f} "
                f"| {'|' if system == 'superlink' else server} |",  # its server is many processes
                flush=True,
            )


if __name__ == "__main__":
    main()
