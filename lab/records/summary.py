"""A run's figures, worked out from its records and from what its final model scored."""

from collections import Counter
from statistics import median

from ...attacks.metrics import summarise as attack_figures
from ...defenses.startup import labels
from ...federation.invitation import OUTCOMES
from ..config.experiment import Experiment
from . import detection
from .checks import attackers_invited, checked
from .clock_figures import clock_figures
from .fairness import Fairness
from .privacy import privacy_of
from .stored import Row, StoredRun

CONTENDED_ROUNDS = 0.1
"""A run is contended if more than this share of its rounds were."""

_FINAL = ("accuracy", "asr", "mse", "mae", "persistence_mse", "persistence_mae")
_OF_AN_UPDATE = ("round", "client", "malicious", "outcome", "left_out", "scores")


def summarise(experiment: Experiment, run: StoredRun, floors: Row, held_out: Row) -> Row:
    """The last two arguments are what `lab.run.floors` and `lab.run.held_out` measured."""
    rounds = list(run.rows("rounds"))
    updates = [{key: row.get(key) for key in _OF_AN_UPDATE} for row in run.rows("updates")]
    last = next((row for row in reversed(rounds) if "asr" in row), {})
    diverged = sum(row["diverged"] for row in rounds)
    window = attack_figures(experiment.attack, rounds, attackers_invited(run, updates))
    measured = [row["contended"] for row in rounds if row["contended"] is not None]
    trigger, admission = experiment.attack.used_trigger, experiment.admission
    cools = experiment.asynchronous and experiment.asynchronous.cooldown
    summary = {
        "rounds": rounds[-1]["round"] if rounds else 0,
        **{name: last.get(name) for name in _FINAL},
        **{name: value for name, value in last.items() if name.startswith("task_")},
        # A mean over only the rounds that survived would flatter the defense.
        **(dict.fromkeys(window) if diverged else window),
        **floors,
        "learned_trigger": bool(trigger and trigger.learned),
        **detection.rates(rounds, updates),
        **detection.areas(updates, _directions(experiment)),
        "bans": detection.bans(rounds, run.manifest["attackers"], experiment.population),
        "rollbacks": sum(row.get("rolled_back", False) for row in rounds),
        **Fairness(run.manifest, rounds, updates, held_out).figures(),
        **privacy_of(rounds[-1] if rounds else {}),
        "outcomes": _outcomes(updates),
        "attacker_outcomes": _outcomes([row for row in updates if row["malicious"]]),
        **clock_figures(experiment, run, rounds),
        "diverged": bool(last.get("diverged")),
        "diverged_rounds": diverged,
        "fallback_rounds": sum(row["fallback"] is not None for row in rounds),
        "discarded_rounds": sum(row["discarded"] for row in rounds),
        "contended": sum(measured) > CONTENDED_ROUNDS * len(measured) if measured else None,
        "undefended": not (
            admission.timed or cools or any(one.defends for one in experiment.defense)
        ),
        "oracles": run.manifest.get("oracles", []),
        "knowledge": run.manifest.get("knowledge"),
        "elapsed_s": rounds[-1]["elapsed_s"] if rounds else 0.0,
        "duration_s": _median([row["duration_s"] for row in rounds]),
        "defense_s": _median([row["defense_s"] for row in rounds]),
    }
    return checked(summary, run, rounds)


def _directions(experiment: Experiment) -> dict[str, int]:
    """The scores that a defense may store, and 1 if high ones are suspect. Filters' come first."""
    stages = dict(zip(labels(experiment.defense), experiment.defense, strict=True))
    stages = {label: stage for label, stage in stages.items() if stage.defends}
    scores = {label: 1 if one.suspect_score == "high" else -1 for label, one in stages.items()}
    return scores | {f"{label}.weight": -1 for label in stages}


def _outcomes(updates: list[Row]) -> dict[str, int]:
    counts = Counter(row["outcome"] for row in updates)
    return {name: counts[name] for name in OUTCOMES}


def _median(values: list[float]) -> float | None:
    return median(values) if values else None
