"""One range property on many clients' forecasts: fedsiege's STL engine against rtamt.

Both compute the robustness at every step, in float64 on one thread, from a formula that is already
parsed. The values must be equal. Times are CPU seconds, and wall-clock seconds on a GPU.
"""

import argparse
import statistics
import time

import rtamt
import torch

from fedsiege.defenses.stl import parse

STEPS, WINDOW, REPEATS = 24, 2, 9


def timed(work, clock=time.process_time):
    start = clock()
    return work(), clock() - start


def median_time(work, clock=time.process_time):
    work()
    return statistics.median(timed(work, clock)[1] for _ in range(REPEATS))


def by_rtamt(text, traces):
    monitor = rtamt.StlDiscreteTimeOfflineSpecification()
    monitor.declare_var("x", "float")
    monitor.spec = text
    monitor.parse()
    steps, rows = list(range(STEPS)), traces.flatten(0, -2).tolist()
    found, seconds = timed(lambda: [monitor.evaluate({"time": steps, "x": row}) for row in rows])
    values = [[value for _, value in trace] for trace in found]
    return torch.tensor(values, dtype=torch.float64).view_as(traces), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--traces", type=int, default=256)
    sizes = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    traces = 3 + torch.randn(sizes.clients, sizes.traces, STEPS, dtype=torch.float64)
    text = " and ".join(
        f"(always[{first},{first + WINDOW - 1}]((x >= {first / 32}) and (x <= {6 - first / 32})))"
        for first in range(0, STEPS, WINDOW)
    )
    formula = parse(text)
    ours = median_time(lambda: formula.robustness({"x": traces}))
    expected, theirs = by_rtamt(text, traces)
    if not torch.equal(formula.robustness({"x": traces}), expected):
        raise SystemExit("the two disagree")
    print(f"{sizes.clients} clients x {sizes.traces} traces x {STEPS} steps: equal values")
    print(f"rtamt     {theirs:9.3f} s")
    print(f"fedsiege  {ours:9.4f} s, {theirs / ours:,.0f} times faster")
    if torch.cuda.is_available():
        moved = {"x": traces.cuda()}

        def clock():
            torch.cuda.synchronize()
            return time.perf_counter()

        if not torch.equal(formula.satisfied(moved).cpu(), formula.satisfied({"x": traces})):
            raise SystemExit("the GPU's verdicts differ")
        seconds = median_time(lambda: formula.robustness(moved), clock)
        print(f"{torch.cuda.get_device_name()}: {seconds:.4f} s, with the same verdicts")


if __name__ == "__main__":
    main()
