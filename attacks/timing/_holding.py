"""Keeping a finished update back while an asynchronous server steps."""

from ...core.coalition import Coalition
from ...core.work import Work

_HELD = "held"


def hold(work: Work, coalition: Coalition, steps: int, together: int | None = None) -> int:
    """`Coalition.hold`, with an answer that a replay can repeat."""
    watch = work.watch
    if watch.recorded is not None:
        return watch.recorded.get(_HELD, 0)
    watch.cuts[_HELD] = coalition.hold(steps, together)
    return watch.cuts[_HELD]
