"""A run's figures, worked out from its records alone."""

from collections import Counter
from statistics import median

from ...attacks.metrics import summarise as attack_figures
from ...federation.invitation import OUTCOMES
from ..config.experiment import Experiment
from .clock_figures import clock_figures
from .stored import Row, StoredRun

CONTENDED_ROUNDS = 0.1
"""A run is contended if more than this share of its rounds were."""

_FINAL = ("accuracy", "asr", "mse", "mae", "persistence_mse", "persistence_mae")


def summarise(experiment: Experiment, run: StoredRun) -> Row:
    rounds = list(run.rows("rounds"))
    last = next((row for row in reversed(rounds) if "asr" in row), {})
    diverged = sum(row["diverged"] for row in rounds)
    window = attack_figures(experiment.attack, rounds)
    measured = [row["contended"] for row in rounds if row["contended"] is not None]
    return {
        "rounds": rounds[-1]["round"] if rounds else 0,
        **{name: last.get(name) for name in _FINAL},
        **{name: value for name, value in last.items() if name.startswith("task_")},
        # A mean over only the rounds that survived would flatter the defense.
        **(dict.fromkeys(window) if diverged else window),
        **_update_figures(run, rounds),
        **clock_figures(experiment, run, rounds),
        "diverged": bool(last.get("diverged")),
        "diverged_rounds": diverged,
        "fallback_rounds": sum(row["fallback"] is not None for row in rounds),
        "discarded_rounds": sum(row["discarded"] for row in rounds),
        "contended": sum(measured) > CONTENDED_ROUNDS * len(measured) if measured else None,
        "oracles": run.manifest.get("oracles", []),
        "knowledge": run.manifest.get("knowledge"),
        "elapsed_s": rounds[-1]["elapsed_s"] if rounds else 0.0,
        "duration_s": _median([row["duration_s"] for row in rounds]),
        "defense_s": _median([row["defense_s"] for row in rounds]),
    }


def _update_figures(run: StoredRun, rounds: list[Row]) -> Row:
    """Detection rates are pooled over the updates that a defense judged, in attacked rounds."""
    judged = {row["round"]: row["attackers"] > 0 for row in rounds if row["judged"]}
    verdicts: Counter[tuple[bool, bool, str]] = Counter()
    outcomes: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    for row in run.rows("updates"):
        outcomes[row["malicious"]][row["outcome"]] += 1
        if row["round"] in judged:
            verdicts[judged[row["round"]], row["malicious"], row["outcome"]] += 1

    def rate(attacked: bool, malicious: bool, right: str) -> float | None:
        seen = sum(verdicts[attacked, malicious, outcome] for outcome in ("accepted", "filtered"))
        return verdicts[attacked, malicious, right] / seen if seen else None

    return {
        "tpr": rate(True, True, "filtered"),
        "tnr": rate(any(judged.values()), False, "accepted"),
        "tnr_clean": rate(False, False, "accepted"),
        "outcomes": {name: outcomes[True][name] + outcomes[False][name] for name in OUTCOMES},
        "attacker_outcomes": {name: outcomes[True][name] for name in OUTCOMES},
    }


def _median(values: list[float]) -> float | None:
    return median(values) if values else None
