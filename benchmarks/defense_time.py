"""The server's CPU time for one round of quickstart, under each rule of defense-results.yaml.

    python benchmarks/defense_time.py [--defaults] [RULE ...]

Every rule is given the same 20 updates of a briefly trained model, two of them scaled tenfold, for
15 rounds or 2 seconds. The figure is the median round's CPU time on one thread, which other jobs on
the machine disturb far less than they do a run's `defense_s`.
"""

import argparse
import statistics
import time
from pathlib import Path

import torch

from fedsiege.core.training import train
from fedsiege.core.updates import Updates
from fedsiege.core.work import Work
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.lab.config.loading import load_experiment, validate
from fedsiege.lab.config.yaml_text import read_yaml
from fedsiege.lab.run.parts import RunParts, build_parts


def one_round(parts: RunParts) -> tuple[torch.Tensor, torch.Tensor]:
    """A model, and the clients' updates to it."""
    model, recipe, data = parts.model, parts.experiment.training, parts.data.train
    train(Work(parts.task, model, model.vector.clone(), data, recipe))
    start, rows = model.vector.clone(), []
    for client, share in enumerate(parts.shares[: parts.experiment.clients.per_round]):
        work = Work(parts.task, model, start, data[share], recipe, seed=client)
        work.reset()
        train(work)
        rows.append(work.delta() * (10 if client < 2 else 1))
    return start, torch.stack(rows)


def round_seconds(engine: DefensePipeline, vector: torch.Tensor, rows: torch.Tensor) -> float:
    seconds: list[float] = []
    while len(seconds) < 15 and sum(seconds) < 2:
        began = time.process_time()
        engine.broadcast(21 + len(seconds), vector)
        vector = engine.step(Updates(rows)).vector
        seconds.append(time.process_time() - began)
    return statistics.median(seconds)


def main() -> None:
    rules = read_yaml(Path(__file__).with_name("defense-results.yaml"))
    rules = rules["grid"]["rule"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rules", nargs="*", metavar="RULE", default=list(rules))
    parser.add_argument("--defaults", action="store_true", help="ignore the sweep's options")
    arguments = parser.parse_args()
    if unknown := set(arguments.rules) - set(rules):
        parser.error(f"the sweep has no rule {min(unknown)}")
    torch.set_num_threads(1)
    # A defense that runs the model, so that the shared setting has one.
    parts = build_parts(load_experiment("quickstart", ["device=cpu", "defense=fltrust"]))
    start, rows = one_round(parts)
    for rule in arguments.rules:
        defense = rule if arguments.defaults else rules[rule]["defense"]
        engine = DefensePipeline(
            validate({"defense": defense}, rule).defense, parts.pipeline.setting
        )
        print(f"{rule:18} {1000 * round_seconds(engine, start, rows):9,.1f} ms", flush=True)


if __name__ == "__main__":
    main()
