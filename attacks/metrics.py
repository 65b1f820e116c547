"""A run's attack figures, from its per-round records."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import Any

from .options import AttackOptions

POST_ROUNDS = 400
"""How many rounds after the window `asr_post` and the overall means cover."""

ALIVE = 0.5
"""The ASR above which a backdoor still lives."""


def summarise(
    config: AttackOptions, rounds: Sequence[Mapping[str, Any]], invited: Collection[int] = ()
) -> dict[str, Any]:
    """Means are over the rounds that were evaluated. What does not apply is None.

    A single shot's window is its own round. A control's records count no attackers, so its shot
    is found among the rounds to which one was `invited`.
    """
    last = max((record["round"] for record in rounds), default=0)
    start, stop = config.start, min(config.stop or last, last)
    shot = None
    if config.schedule.name == "single_shot":
        attacked = [*invited, *(record["round"] for record in rounds if record.get("attackers"))]
        shot = min(filter(config.in_window, attacked), default=None)
        start = stop = last + 1 if shot is None else shot

    def values(metric: str, first: int, final: int) -> list[float]:
        chosen = (record.get(metric) for record in rounds if first <= record["round"] <= final)
        return [value for value in chosen if value is not None]

    def mean(metric: str, first: int, final: int) -> float | None:
        found = values(metric, first, final)
        return fmean(found) if found else None

    since = values("asr", start, last)
    planted = max(since) > ALIVE if since else None
    lifespan = censored = None
    if planted and (after := values("asr", stop + 1, last)):
        alive = [record["round"] for record in rounds if (record.get("asr") or 0) > ALIVE]
        lifespan, censored = max([stop, *alive]) - stop, after[-1] > ALIVE
    asr_during = mean("asr", start, stop)
    return {
        "accuracy_during": mean("accuracy", start, stop),
        "accuracy_min": min(values("accuracy", start, last), default=None),
        "mse_during": mean("mse", start, stop),
        "asr_during": asr_during,
        "asr_post": mean("asr", stop + 1, stop + POST_ROUNDS),
        "asr_overall": mean("asr", start, stop + POST_ROUNDS),
        "accuracy_overall": mean("accuracy", start, stop + POST_ROUNDS),
        "asr_max": max(values("asr", start, stop), default=None),
        "asr_control": asr_during if config.control else None,
        "shot_round": shot,
        "planted": planted,
        "lifespan": lifespan,
        "lifespan_censored": censored,
    }
