"""Whether a round's timings measured the clients' work, or the machine that they shared."""

from collections import Counter
from collections.abc import Mapping, Sequence

from .stored import Row

STALLED_SHARE = 0.1
"""A round is contended if its clients spent more of their working time than this unable to run."""


def contention(reports: Sequence[Mapping[str, float | str]]) -> Row:
    """From the clients' own figures. What none of them could measure is None, never False."""

    def share(stall: str) -> float | None:
        able = [report for report in reports if isinstance(report.get(stall), float)]
        working = _total(able, "download_s", "train_s", "upload_s")
        return min(1.0, _total(able, stall) / working) if working > 0 else None

    queued, throttled = share("run_queue_s"), share("throttled_s")
    sharers = max(Counter(r["gpu"] for r in reports if "gpu" in r).values(), default=None)
    contended = max(queued or 0, throttled or 0) > STALLED_SHARE or (sharers or 0) > 1
    return {
        "contended": contended or (None if queued is None else False),
        "run_queue_share": queued,
        "throttled_share": throttled,
        "gpu_sharers": sharers,
    }


def _total(reports: Sequence[Mapping[str, float | str]], *names: str) -> float:
    values = (report.get(name) for report in reports for name in names)
    return sum(max(value, 0.0) for value in values if isinstance(value, float))
