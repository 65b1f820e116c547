"""Where FLORAL's part of a round goes, beside the clients' training.

    python benchmarks/defenses/floral.py floral-pdcch task.path=pdcch

One round's clients train from the initial model. FLORAL then judges their updates several times, on
one thread. The times are CPU seconds.
"""

import cProfile
import pstats
import sys
import time

import torch

from fedsiege.core.training import train
from fedsiege.core.updates import Updates
from fedsiege.core.work import Work
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.run.parts import build_parts

ROUNDS = 5
STEPS = ("_true_traces", "forecast", "infer", "agree", "check", "violation", "property_view")


def main() -> None:
    torch.set_num_threads(1)
    experiment = load_experiment(sys.argv[1], [*sys.argv[2:], "device=cpu", "defense=floral"])
    parts = build_parts(experiment)
    start, rows, began = parts.model.vector.clone(), [], time.process_time()
    count = experiment.clients.per_round
    for client in torch.linspace(0, len(parts.shares) - 1, count).long().tolist():
        shard = parts.data.train[parts.shares[client]]
        work = Work(parts.task, parts.model, start, shard, experiment.training, seed=client)
        work.reset()
        train(work)
        rows.append(work.delta())
    training = time.process_time() - began

    def judge(round: int) -> None:
        parts.pipeline.broadcast(round, start)
        parts.pipeline.step(Updates(torch.stack(rows)))

    judge(1)  # it parses the template once
    profile = cProfile.Profile(time.process_time)
    for round in range(2, ROUNDS + 2):
        profile.runcall(judge, round)
    found = pstats.Stats(profile).get_stats_profile()
    whole = found.func_profiles["judge"].cumtime
    print(f"Training {count} clients: {training:.2f} s. FLORAL: {whole / ROUNDS:.3f} s.\n")
    print("| Step | Share of FLORAL's time |\n|---|--:|")
    for name in filter(found.func_profiles.__contains__, STEPS):
        print(f"| `{name}` | {found.func_profiles[name].cumtime / whole:.1%} |")


if __name__ == "__main__":
    main()
