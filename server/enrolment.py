"""The bounded waits for clients: at the start, after a restart, and when all are gone."""

import logging
import time
from collections.abc import Collection

from ..core.errors import RunError
from .roster import Roster

log = logging.getLogger(__name__)

_RETURN_S = 30.0
_DESERTED_S = 60.0
_GAPS = 3


async def close_when_settled(roster: Roster, settle: float, timeout: float) -> int:
    """Close enrolment once two or more have joined and nobody has for `settle` seconds.

    On a busy machine joins lie further apart, so it also waits thrice the longest gap so far.
    """
    if not await roster.until(lambda: len(roster.connected()) >= 2, timeout):
        raise RunError(
            f"only {len(roster.connected())} of at least 2 clients joined within {timeout:g} s. "
            "Start more with `fedsiege client`, or raise clients.join_timeout."
        )
    began = latest = time.monotonic()
    quiet = settle
    while latest - began < timeout:
        places = len(roster.workers)
        if not await roster.until(lambda: len(roster.workers) > places, quiet):  # noqa: B023
            break
        gap, latest = time.monotonic() - latest, time.monotonic()
        quiet = max(quiet, _GAPS * gap)
    roster.size = len(roster.workers)
    return roster.size


async def wait_for_all(roster: Roster, timeout: float) -> None:
    if not await roster.until(lambda: not _missing(roster), timeout):
        joined = {worker.id for worker in roster.connected()}
        missing = _missing(roster)
        causes = [
            f"{cause}: {_ranges(ids)}"
            for cause, ids in (("not connected", missing - joined), ("not ready", missing & joined))
            if ids
        ]
        raise RunError(
            f"{len(missing)} of {roster.size} clients are missing after {timeout:g} s "
            f"({'; '.join(causes)}). Start them with `fedsiege client`, or raise "
            "clients.join_timeout."
        )


async def wait_for_return(roster: Roster, timeout: float) -> None:
    """After a restart: give everyone time to come back, then go on with those who did."""
    await roster.until(roster.connected, timeout)
    await roster.until(
        lambda: len(roster.connected()) >= (roster.size or 0), min(timeout, _RETURN_S)
    )
    await roster.until(lambda: all(worker.ready for worker in roster.connected()), timeout)
    if not roster.ready():
        await wait_for_all(roster, 0)
    if missing := _missing(roster):
        log.warning("going on without clients %s, which did not come back", _ranges(missing))


async def wait_for_any(roster: Roster, timeout: float) -> None:
    """Hold the next round while nobody could answer it."""
    if any(worker.ready for worker in roster.workers.values()):
        return
    timeout = min(timeout, _DESERTED_S)
    if not await roster.until(roster.connected, timeout):
        raise RunError(
            f"every client has been gone for {timeout:g} s. Start them again, and the server "
            "with --resume."
        )
    await wait_for_return(roster, timeout)


def _missing(roster: Roster) -> set[int]:
    """The empty places, unless spares make up for them."""
    size, ready = roster.size or 0, {worker.id for worker in roster.ready()}
    return set() if len(ready) >= size else set(range(size)) - ready


def _ranges(ids: Collection[int]) -> str:
    """{0, 1, 2, 7} as '0-2, 7'."""
    firsts = sorted(i for i in ids if i - 1 not in ids)
    lasts = sorted(i for i in ids if i + 1 not in ids)
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
