"""What the clock did to a run, for its summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from filecmp import cmp
from pathlib import Path
from typing import TYPE_CHECKING

from .buffer_figures import buffer_caveats, buffer_figures, weight_share
from .stored import Row, StoredRun

if TYPE_CHECKING:  # a report's sections load without torch
    from ..config.experiment import Experiment

STAGES = ("invited", "on_time", "kept")


def clock_figures(experiment: Experiment, run: StoredRun, rounds: list[Row]) -> Row:
    window = {row["round"] for row in rounds if experiment.attack.in_window(row["round"])}
    counts = funnel(row for row in run.rows("updates") if row["round"] in window)
    figures: Row = {
        "attacker_share": {stage: attacker_share(counts, stage) for stage in STAGES},
        "simulated": experiment.engine == "simulated",
        "emulated": experiment.clients.profile is not None,
        "background": _background(experiment, rounds),
        "replay": _replay(run, rounds),
    }
    if experiment.asynchronous:
        figures["asynchronous"] = buffer_figures(run, rounds)
        inside = (row for row in run.rows("updates") if row["round"] in window)
        figures["attacker_share"]["weight"] = weight_share(inside)
    free_rounds = sum(row["rule"]["calibrating"] and row["attackers"] > 0 for row in rounds)
    return {**figures, "clock_caveats": _caveats(experiment, figures, free_rounds)}


def reached(update: Row, stage: str) -> bool:
    """One that a lottery, a quorum or a defense left out was on time all the same."""
    if stage == "on_time":
        unused = update.get("left_out") in ("lottery", "quorum")
        return unused or update["outcome"] in ("accepted", "filtered")
    return stage == "invited" or update["outcome"] == "accepted"


def funnel(updates: Iterable[Row]) -> Counter[tuple[str, bool]]:
    """How many updates reached each stage, by stage and by whether they were malicious."""
    return Counter(
        (stage, row["malicious"]) for row in updates for stage in STAGES if reached(row, stage)
    )


def attacker_share(counts: Counter[tuple[str, bool]], stage: str) -> float | None:
    total = counts[stage, True] + counts[stage, False]
    return counts[stage, True] / total if total else None


def _background(experiment: Experiment, rounds: list[Row]) -> Row | None:
    """`load` is the slowest attacker's background time over the time that it was allowed."""
    done = [row for row in rounds if "background" in row]
    if not done or not experiment.attack.timing.background:
        return None
    lag = experiment.attack.timing.background[0]
    device_s = sum(row["background"]["device_s"] for row in done)
    allowed_s = lag * sum(row["duration_s"] + row["defense_s"] for row in done)
    cpu_s = sum(row["background"]["cpu_s"] for row in done)
    return {"cpu_s": cpu_s, "device_s": device_s, "load": device_s / allowed_s}


def _replay(run: StoredRun, rounds: list[Row]) -> Row | None:
    """`identical` is None unless both runs have a model of the same round, under one config."""
    if not (label := run.manifest.get("replay")):
        return None
    theirs, ours = (path / "model.safetensors" for path in (Path(label["of"]), run.path))
    comparable = theirs.exists() and ours.exists() and rounds and not label["counterfactual"]
    if not comparable or StoredRun(label["of"]).summary.get("rounds") != rounds[-1]["round"]:
        return {**label, "identical": None}
    if cmp(theirs, ours, shallow=False):
        return {**label, "identical": True}
    return {**label, "identical": False, "causes": _causes(StoredRun(label["of"]), run)}


def _causes(recorded: StoredRun, replay: StoredRun) -> list[str]:
    """What differs between the two runs, of all that decides a model's bits."""
    then, now = recorded.manifest, replay.manifest
    revised = now.get("revisions", {}).items()
    causes = [
        f"the {method} has changed since (see CHANGELOG.md)"
        for method, revision in revised
        if revision > then.get("revisions", {}).get(method, 1)
    ]
    facts = {
        name: (then["versions"][name], now["versions"][name]) for name in ("fedsiege", "torch")
    }
    facts["the CPU's instructions"] = then["hardware"]["cpu"], now["hardware"]["cpu"]
    facts["the device"] = then["device"], now["device"]
    return causes + [
        f"it ran with {name} {old} and the replay with {new}, which may round differently"
        for name, (old, new) in facts.items()
        if old != new
    ]


def _caveats(experiment: Experiment, figures: Row, free_rounds: int) -> list[str]:
    found = []
    free_work = experiment.timed and experiment.attack.timing.free_background
    if (replay := figures["replay"]) and replay["counterfactual"]:
        found.append(
            f"Counterfactual: the arrivals of {replay['of']}, under "
            f"{' '.join(replay['overrides']):.300}. No client could react to the change in time."
        )
    elif replay:
        causes = "; ".join(replay.get("causes", ()))
        verdict = {
            True: "The model is bit-identical.",
            False: f"The model DIFFERS from the recorded one{causes and ': '}{causes}.",
            None: "It has no model of this round to compare with.",
        }[replay["identical"]]
        found.append(f"Replay: the arrivals and times are those of {replay['of']}. {verdict}")
    if figures["simulated"] and experiment.timed and not replay:
        found.append("Simulated: times are those of a virtual clock, from the costs in costs.json.")
    if figures["emulated"]:
        found.append("Emulated: times are those of the devices in clients.profile.")
    if (background := figures["background"]) and background["load"] > 1 and free_work:
        found.append(
            f"Background work: attackers did it off the clock. To keep up in real time they need "
            f"{background['load']:.1f} times their devices' speed."
        )
    if rule := experiment.asynchronous:
        places = experiment.at_once if rule.dispatch == "arrival" else 0
        found += buffer_caveats(figures["asynchronous"], places)
    if free_rounds:
        found.append(
            f"Calibration: attackers acted in {free_rounds} of the uncut rounds at the start. "
            "Set attack.start after them to hold every attack to the clock."
        )
    return found
