"""Whether a round's timings measured the clients' work, or the machine that they shared."""

from collections import Counter
from collections.abc import Mapping, Sequence

from .stored import Row

STALLED_SHARE = 0.1
"""A round is contended if its clients spent more of their time than this unable to run."""


def figure(report: Mapping[str, object], name: str) -> float | None:
    """A client's figure, unless it is missing or could not be an amount of anything."""
    value = report.get(name)
    return float(value) if isinstance(value, float | int) and value >= 0 else None


def contention(updates: Sequence[Row]) -> Row:
    """From a round's rows. What no client could measure is None, never False.

    A client's figures count for no more than the time that the server saw it take. An emulated
    device makes up for a stall by sleeping less, so only what it overran counts against it.
    """
    spans = [(row["self_reported"], row["latency_s"] or row["censored_s"]) for row in updates]
    spans = [(report, span) for report, span in spans if span]

    def overrun(report: Row, span: float) -> float:
        return max(0.0, span - (figure(report, "emulated_s") or 0))

    def share(name: str) -> float | None:
        stalls = [
            (min(stall, overrun(report, span)), max(0.0, span - (figure(report, "wait_s") or 0)))
            for report, span in spans
            if (stall := figure(report, name)) is not None
        ]
        return _share(stalls)

    queued, throttled = share("run_queue_s"), share("throttled_s")
    # Clients that one worker trains in turn never wait for each other.
    users = {(row["self_reported"].get("gpu"), row["worker"]) for row in updates}
    gpus = Counter(gpu for gpu, _ in users if gpu is not None)
    sharers = max(gpus.values(), default=None)
    contended = max(queued or 0, throttled or 0) > STALLED_SHARE or (sharers or 0) > 1
    emulated = [(overrun(report, span), span) for report, span in spans if "emulated_s" in report]
    return {
        "contended": contended or (None if queued is None else False),
        "run_queue_share": queued,
        "throttled_share": throttled,
        "overrun_share": _share(emulated),
        "gpu_sharers": sharers,
    }


def _share(pairs: Sequence[tuple[float, float]]) -> float | None:
    whole = sum(span for _, span in pairs)
    return sum(min(part, span) for part, span in pairs) / whole if whole > 0 else None
