"""Each rule's time and memory on one matrix, beside Flower, ByzFL and one plain pass.

    pip install 'fedsiege[benchmarks]'
    python benchmarks/defenses/rules.py [--clients K] [--parameters D] [--device cuda] [RULE ...]

A rule and its peers run turn about, and each time is the least of its turns. A peer that has
fallen far behind the fastest, or takes very long, gets no further turn. On one thread of a CPU the
times are CPU times, which other jobs disturb less.
"""

import argparse
import cProfile
import ctypes
import functools
import os
import pstats
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import threadpoolctl
import torch

from fedsiege.defenses import aggregate

RULES = (
    *("fedavg", "median", "trimmed_mean", "krum", "multi_krum", "bulyan", "geometric_median"),
    *("norm_clipping", "centered_clipping", "nnm", "bucketing", "fedavg_weighted", "weak_dp"),
    *("crfl", "rlr", "fltrust", "dnc", "signguard", "ad_multi_krum", "alignins", "flame"),
    *("multi_metrics", "feddlad", "rflbat"),
)
LAYERS = 20
"""Flower takes a model as a list of arrays."""
FAR_BEHIND, VERY_LONG_S = 1.5, 8.0

Call = Callable[[], object]


def assumed_hostile(rule: str, count: int) -> int:
    """A fifth of the updates, but Flower's Bulyan insists on K >= 4f + 3."""
    return min(count // 5, (count - 3) // 4) if rule == "bulyan" else count // 5


def ours(rule: str, matrix: torch.Tensor) -> Call:
    options: dict[str, object] = {}
    if rule in ("krum", "multi_krum", "bulyan", "nnm", "dnc"):
        options["f"] = assumed_hostile(rule, len(matrix))
    elif rule == "geometric_median":
        options = {"start": "zero", "steps": 3, "nu": 0.1}  # ByzFL has no other start
    elif rule == "fltrust":
        options["root_update"] = matrix[0]
    elif rule in ("alignins", "flame", "multi_metrics", "feddlad"):
        options["global_model"] = matrix[0]
    return functools.partial(aggregate, rule, matrix, **options)


def flower(rule: str, matrix: torch.Tensor) -> dict[str, Call]:
    os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
    from flwr.server.strategy import aggregate as rules

    count, f = len(matrix), assumed_hostile(rule, len(matrix))
    models = [(np.array_split(row, LAYERS), 1) for row in matrix.cpu().numpy()]
    calls: dict[str, Call] = {
        "fedavg": lambda: rules.aggregate(models),
        "fedavg_weighted": lambda: rules.aggregate(models),
        "median": lambda: rules.aggregate_median(models),
        "trimmed_mean": lambda: rules.aggregate_trimmed_avg(models, 0.2),
        "krum": lambda: rules.aggregate_krum(models, f, 0),
        "multi_krum": lambda: rules.aggregate_krum(models, f, count - f - 2),
    }
    if count <= 20:  # it measures all the distances again for each of its K - 2f choices
        calls["bulyan"] = lambda: rules.aggregate_bulyan(
            list(models), f, rules.aggregate_krum, to_keep=0
        )
    return {"Flower": calls[rule]} if rule in calls else {}


def byzfl(rule: str, matrix: torch.Tensor) -> dict[str, Call]:
    import byzfl as rules

    f, mean = assumed_hostile(rule, len(matrix)), rules.Average()
    functions = {
        "fedavg": mean,
        "median": rules.Median(),
        "trimmed_mean": rules.TrMean(f),
        "krum": rules.Krum(f),
        "multi_krum": rules.MultiKrum(f),
        "geometric_median": rules.GeometricMedian(),
        "centered_clipping": lambda rows: rules.CenteredClipping(tau=1.0)(rows),
        "norm_clipping": lambda rows: mean(rules.Clipping(1.0)(1 * rows)),  # it clips in place
        "bucketing": lambda rows: mean(rules.Bucketing(2)(rows)),
    }
    if len(matrix) * matrix.nbytes < 5e9:  # it gathers K - f copies of the matrix
        functions["nnm"] = lambda rows: mean(rules.NNM(f)(rows))
    if rule not in functions:
        return {}
    forms = {"ByzFL (torch)": matrix} | ({"ByzFL (NumPy)": matrix.numpy()} if matrix.is_cpu else {})
    return {name: functools.partial(functions[rule], rows) for name, rows in forms.items()}


def seconds(call: Call) -> float:
    def now() -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        elif torch.get_num_threads() == 1:
            return time.process_time()
        return time.perf_counter()

    start = now()
    call()
    return now() - start


def extra_memory(call: Call, matrix: torch.Tensor) -> float | None:
    """The peak beyond the matrix and one row of output, as a share of the matrix."""
    if matrix.is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        peak = torch.cuda.max_memory_allocated()
    elif sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # forgets this process's peak so far
        before = resident("VmRSS")
        call()
        peak = resident("VmHWM")
    else:
        return None
    return max(0, peak - before - matrix[0].nbytes) / matrix.nbytes


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(rule: str, matrix: torch.Tensor, repeats: int, with_peers: bool) -> list[str]:
    ours(rule, matrix)()  # imports, and compiles
    memory = extra_memory(ours(rule, matrix), matrix)
    peers = flower(rule, matrix) | byzfl(rule, matrix) if with_peers else {}
    own = {
        "pass": matrix.sum,
        "whole": ours(rule, matrix),
        "quarter": ours(rule, matrix[:, : matrix.shape[1] // 4].contiguous()),
    }
    best = dict.fromkeys(own | peers, float("inf"))
    running = list(peers)
    for _ in range(repeats):
        for name in (*own, *running):
            best[name] = min(best[name], seconds((own | peers)[name]))
        limit = min([VERY_LONG_S, *(FAR_BEHIND * best[name] for name in peers)])
        running = [name for name in running if best[name] <= limit]

    fastest = min((best[name] for name in peers), default=0.0)

    def library(prefix: str) -> str:
        times = [best[name] for name in peers if name.startswith(prefix)]
        return f"{min(times):.2f}" if times else ""

    return [
        f"`{rule}`",
        f"{best['whole']:.3f}",
        f"{best['whole'] / best['pass']:.1f}",
        library("Flower"),
        library("ByzFL"),
        f"{fastest / best['whole']:.1f}" if peers else "",
        f"{best['whole'] / best['quarter']:.1f}",
        "" if memory is None else f"{memory:.0%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rules", nargs="*", metavar="RULE", default=RULES)
    parser.add_argument("--clients", type=int, default=10)
    parser.add_argument("--parameters", type=int, default=11_170_000)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true", help="leave out Flower and ByzFL")
    parser.add_argument("--profile", action="store_true", help="also print each rule's top five")
    given = parser.parse_args()
    if unknown := set(given.rules) - set(RULES):
        parser.error(f"cannot time {', '.join(unknown)} on a matrix. Choose from {RULES}.")
    torch.set_num_threads(given.threads)
    threadpoolctl.threadpool_limits(given.threads)
    shape = (given.clients, given.parameters)
    values = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    matrix = torch.from_numpy(values).to(given.device)

    print(f"K = {shape[0]}, D = {shape[1]:,}, {given.device}, {given.threads} threads\n")
    print("| Rule | Seconds | Passes | Flower | ByzFL | Speed-up | D over D/4 | Extra memory |")
    print("|---|" + "---:|" * 7)
    for rule in given.rules:
        row = measure(rule, matrix, given.repeats, not given.no_peers)
        print("|", " | ".join(row), "|", flush=True)
    for rule in given.rules if given.profile else ():
        (profile := cProfile.Profile(time.process_time)).runcall(ours(rule, matrix))
        pstats.Stats(profile).strip_dirs().sort_stats("tottime").print_stats(5)


if __name__ == "__main__":
    main()
