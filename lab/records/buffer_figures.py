"""What an asynchronous server did, for a run's summary."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from .stored import Row, StoredRun

HELD_UP_SHARE = 0.1
"""Above this share of the time, the server's own speed has shaped the run."""
FILLED_SHARE = 0.8
"""Below this share of the places, the run did not have the concurrency that it asked for."""


def buffer_figures(run: StoredRun, rounds: Sequence[Row]) -> Row:
    """Staleness is that of the updates that reached a step."""
    ages = sorted(row["staleness"] for row in run.rows("updates") if arrived(row))
    quantiles = {"median": 0.5, "p90": 0.9, "max": 1.0}
    staleness = {name: ages[round(p * (len(ages) - 1))] for name, p in quantiles.items() if ages}
    elapsed_s = sum(row["duration_s"] for row in rounds)
    worked_s = sum(row["latency_s"] or row["censored_s"] or 0 for row in run.rows("updates"))
    return {
        "updates": len(ages),
        "concurrency": worked_s / elapsed_s if elapsed_s else None,
        "staleness": {"mean": fmean(ages), **staleness} if ages else None,
        "held_up_share": sum(row["held_up_s"] for row in rounds) / elapsed_s if elapsed_s else None,
        "resumes": 0
        if run.manifest.get("replay")
        else sum(row["event"] == "resumed" for row in run.rows("events")),
    }


def arrived(update: Row) -> bool:
    return update["outcome"] in ("accepted", "filtered")


def weight_share(updates: Iterable[Row]) -> float | None:
    """The attackers' part of the factors for age that the kept updates were given."""
    weights = [(row["weight"] or 0.0, row["malicious"]) for row in updates]
    total = sum(weight for weight, _ in weights)
    return sum(weight for weight, hostile in weights if hostile) / total if total else None


def buffer_caveats(figures: Row, places: int) -> list[str]:
    """`places` is how many clients should have been at work all the time."""
    found = []
    if (working := figures.get("concurrency")) and working < FILLED_SHARE * places:
        found.append(
            f"Concurrency: {working:.1f} of {places} places were at work, on average. Clients were "
            "away or cooling down, or processes were slow to change from one client to the next."
        )
    if (share := figures.get("held_up_share") or 0) > HELD_UP_SHARE:
        found.append(
            f"Held up: a full buffer waited for the server for {share:.0%} of the time. Raise "
            "evaluate_every and checkpoint_every, or slow the clients with clients.profile."
        )
    if count := figures.get("resumes"):
        times = "once" if count == 1 else f"{count} times"
        found.append(
            f"Resumed {times}: tasks in flight and attackers' background work were dropped."
        )
    return found
