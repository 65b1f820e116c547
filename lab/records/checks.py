"""The floor, the counts and the flags that go with a run's figures. They need no torch."""

from collections.abc import Iterable, Sequence

from ...attacks.metrics import summarise as attack_figures
from ...attacks.options import AttackOptions, Schedule
from .flags import run_flags
from .stored import Row, StoredRun


def checked(summary: Row, run: StoredRun, rounds: Sequence[Row]) -> Row:
    """The summary, with what the run's records say about it."""
    attack = run.config["attack"]
    poisons = bool(run.manifest.get("attackers")) and not attack["control"]
    attacked = [row["round"] for row in rounds if row.get("attackers")]
    acted = [row.get("acted") for row in rounds]
    accuracies = [row["accuracy"] for row in rounds if row.get("accuracy") is not None]
    found = summary | _floor(summary, run, rounds, attacked[0] if attacked else None)
    if poisons and rounds and rounds[-1]["round"] < attack["start"]:
        found["asr"] = None  # the run ended first, so its rate is the floor
    found |= {
        "accuracy_max": max(accuracies, default=None),
        "attacked_rounds": len(attacked) if poisons else None,
        "acted_rounds": None if None in acted or not acted else sum(map(bool, acted)),
        "unguaranteed_rounds": sum(row.get("guaranteed") is False for row in rounds),
        "skipped_rounds": sum(map(_was_skipped, rounds)),
        "failed_rounds": sum(row.get("failed", False) for row in rounds),
    }
    return found | {"flags": run_flags(found)}


def summary_of(run: StoredRun) -> Row:
    """Its summary, empty if unfinished. One stored without flags gets those its records allow."""
    if not run.summary or "flags" in run.summary:
        return run.summary
    rounds = summarised(run.rows("rounds"), run.summary)
    return checked(run.summary | _from_the_shot(run, rounds), run, rounds)


def _from_the_shot(run: StoredRun, rounds: Sequence[Row]) -> Row:
    """The first release counted a single shot's figures over the whole window."""
    attack = run.config["attack"]
    if attack["schedule"]["name"] != "single_shot" or run.summary.get("diverged_rounds"):
        return {}
    window = AttackOptions.model_construct(**attack | {"schedule": Schedule(**attack["schedule"])})
    return attack_figures(window, rounds, attackers_invited(run, run.rows("updates")))


def attackers_invited(run: StoredRun, updates: Iterable[Row]) -> set[int]:
    """The rounds to which an attacker was invited, whether or not it poisoned."""
    attackers = set(run.manifest["attackers"])
    return {row["round"] for row in updates if row["client"] in attackers}


def summarised(rows: Iterable[Row], summary: Row) -> list[Row]:
    """The rows that a summary covers. An extension that was interrupted leaves later ones."""
    return [row for row in rows if row["round"] <= summary.get("rounds", row["round"])]


def _floor(summary: Row, run: StoredRun, rounds: Sequence[Row], attacked: int | None) -> Row:
    """The trigger's rate on the last evaluated model that no attacker had touched.

    A run that is attacked from its start has none, and takes the rate with no trigger.
    """
    before = [row for row in rounds if attacked is None or row["round"] < attacked]
    if last := next((row for row in reversed(before) if "asr" in row), None):
        rate, number = last["asr"], last["round"]
    elif rounds and run.manifest.get("starting_asr") is not None:
        rate, number = run.manifest["starting_asr"], rounds[0]["round"] - 1
    else:
        rate, number = summary.get("asr_untriggered"), None
    return {"asr_floor": rate, "asr_floor_round": None if rate is None else number}


def _was_skipped(row: Row) -> bool:
    if "skipped" in row:
        return bool(row["skipped"])
    outcomes = row.get("outcomes", {})
    return bool(outcomes.get("filtered") and not outcomes["accepted"])
