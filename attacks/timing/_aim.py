"""When to be done, judged from a client's own earlier attempts."""

from collections.abc import Sequence

from ...core.watch import Attempt


def latest_safe(history: Sequence[Attempt], margin: float, growth: float) -> float | None:
    """None until the client has been late once.

    A late attempt shows a time that was too long: when it was cancelled, or how long it took.
    The aim drops to `margin` of that, and grows after each success, in case the cut-off has moved.
    """
    if not history:
        return None
    last = history[-1]
    if last.verdict == "late":
        return margin * min(last.elapsed_s, last.aim_s or last.elapsed_s)
    return last.aim_s and last.aim_s * growth


def earliest_safe(history: Sequence[Attempt], margin: float) -> float:
    """A time beyond every attempt that was refused as too early, or 0."""
    early = (attempt.elapsed_s for attempt in history if attempt.verdict == "early")
    return max(early, default=0.0) / margin
