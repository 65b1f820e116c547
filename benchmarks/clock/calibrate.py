"""Is the server's clock right? Real client processes answer after scripted delays.

    python benchmarks/clock/calibrate.py [latency|deadline|fairness|work ...]

Run it on a quiet machine. Only in `work` do the clients train: it asks what decides their order.
"""

import multiprocessing
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import chi2, chisquare, spearmanr

from fedsiege.client.behaviour import Answer
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.engines.choice import run_experiment
from fedsiege.lab.engines.hosting import Hosting
from fedsiege.lab.engines.processes.behaviour import WorkerBehaviour
from fedsiege.lab.records.stored import StoredRun


def federate(out, delay, clients, *words):
    def answer(self, job, download, state):
        job.pace.rest(delay(job.task.client) - job.pace.real_s())
        # Client 0 claims to have needed no time at all.
        lie = {"emulated_s": 0.0, "latency_s": 0.0} if job.task.client == 0 else {}
        return Answer(memoryview(bytes(len(download))), 1, 1, details=lie)

    if delay:
        WorkerBehaviour.answer = answer  # the workers are forked from this process
    sizes = f"clients={{population: {clients}, per_round: {clients}}}"
    plain = ("attack=null", "admission=null", "evaluate_every=null", "checkpoint_every=null")
    words = (sizes, *plain, "report=false", *["clients.profile=null"] * bool(delay), *words)
    run_experiment(load_experiment("race", words), out, False, Hosting())


def rows(delay, clients, *words):
    """The rounds and updates of a run, but for its first round."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = Path(folder), delay, clients, *words
        child = multiprocessing.get_context("fork").Process(target=federate, args=arguments)
        child.start()
        child.join()
        run = StoredRun(folder)
        return [[row for row in run.rows(log) if row["round"] > 1] for log in ("rounds", "updates")]


def show(what, seconds):
    middle, high, most = 1000 * np.percentile(seconds, [50, 99, 100])
    print(
        f"{what}: median {middle:.1f} ms, 99th percentile {high:.1f} ms, most {most:.1f} ms, "
        f"least {1000 * min(seconds):.1f} ms (n = {len(seconds)})",
        flush=True,
    )


def staggered(client):
    return 0.15 + 0.01 * client


def latency():
    for clients in (4, 20):
        _, updates = rows(staggered, clients, "rounds=26")
        excess = [row["latency_s"] - staggered(row["client"]) for row in updates]
        show(f"Latency beyond the scripted delay, {clients} clients", excess)


def deadline():
    rounds, _ = rows(staggered, 20, "rounds=101", "admission.deadline=0.25s")
    show("Close beyond the deadline, 20 clients", [row["duration_s"] - 0.25 for row in rounds])


def fairness():
    _, updates = rows(lambda client: 0.1, 20, "rounds=101", "admission.keep_fastest=0.25")
    kept = Counter(row["client"] for row in updates if row["outcome"] == "accepted")
    test = chisquare([kept[client] for client in range(20)])
    # A round draws a quarter without replacement, which narrows the counts by this much.
    statistic = test.statistic * 19 / 15
    print(
        f"Fastest 25% of 20 equal clients, 100 rounds: each kept {min(kept.values())} to "
        f"{max(kept.values())} times, chi-squared {statistic:.1f} on 19 degrees of freedom, "
        f"p = {chi2.sf(statistic, 19):.2f}. The liar was kept {kept[0]} times, of 25 expected."
    )


def work():
    """Rank correlations with the order of arrival, averaged over rounds."""
    causes = {
        "dispatch order": lambda row: row["dispatch_s"],
        "CPU time": lambda row: row["self_reported"]["cpu_s"],
        "steps": lambda row: row["self_reported"]["steps"],
    }
    for shards in ("iid", "dirichlet"):
        for profile in ("null", "{slowdown: 50}"):
            words = ("rounds=11", f"task.partition={shards}", f"clients.profile={profile}")
            rounds, updates = rows(None, 12, "task.root_samples=669", *words)  # 64 each, if equal
            found = {name: [] for name in causes}
            for round in rounds:
                field = [row for row in updates if row["round"] == round["round"]]
                arrival = [row["dispatch_s"] + row["latency_s"] for row in field]
                for name, cause in causes.items():
                    if len(set(values := list(map(cause, field)))) > 1:
                        found[name].append(spearmanr(arrival, values).statistic)
            shown = ", ".join(f"{name} {np.mean(rho):.2f}" for name, rho in found.items() if rho)
            contended = sum(round["contended"] for round in rounds)
            print(f"{shards}, profile {profile}: {shown}; {contended} of 10 rounds contended")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (latency, deadline, fairness, work)}
    for name in sys.argv[1:] or checks:
        checks[name]()
