"""One client's invitation to one round, and how it ended."""

import secrets
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from ..proto import federation_pb2 as pb

Outcome = Literal["accepted", "filtered", "late", "invalid", "lost"]
OUTCOMES: tuple[Outcome, ...] = ("accepted", "filtered", "late", "invalid", "lost")

LeftOut = Literal["slow", "early", "lottery"]
"""Why an invitation ended `late`, which is the outcome of all that admission leaves out."""

_REPORTED_FIGURES = 64
_LARGEST_FIGURE = 1e15
_NAME_LENGTH = 64
_TEXT_LENGTH = 500


@dataclass(eq=False)
class Invitation:
    """An update that passes intake on time is `accepted`, until a defense says `filtered`.

    Attributes:
        dispatched: When the task was sent, on the server's monotonic clock.
        dispatch_s: The same, counted from the round's first dispatch.
        latency_s: From dispatch to the end of the upload. None if that end was never seen.
        censored_s: How long a late client had run when the server stopped waiting for it.
        occupying: Whether its worker is busy with it.
        over: Whether the server expects nothing more for it.
    """

    round: int
    client: int
    row: int
    note: bytes = b""
    task: int = field(default_factory=lambda: secrets.randbits(63))
    worker: int | None = None
    pid: int | None = None
    dispatched: float | None = None
    dispatch_s: float | None = None
    outcome: Outcome | None = None
    reason: str | None = None
    left_out: LeftOut | None = None
    latency_s: float | None = None
    censored_s: float | None = None
    header: pb.UploadHeader | None = None
    state: bytes | None = None
    scores: dict[str, float] = field(default_factory=dict)
    self_reported: dict[str, float | str] = field(default_factory=dict)
    occupying: bool = False
    over: bool = False

    def take_report(self, report: pb.Report) -> None:
        """Keep a bounded, finite part of what the client says of itself."""
        for name in islice(sorted(report.figures), _REPORTED_FIGURES):
            if abs(report.figures[name]) <= _LARGEST_FIGURE:
                self.self_reported[name[:_NAME_LENGTH]] = report.figures[name]
        for name in islice(sorted(report.labels), _REPORTED_FIGURES):
            self.self_reported[name[:_NAME_LENGTH]] = printable(report.labels[name])


def printable(text: str) -> str:
    """A client's words, made safe for one line of a log."""
    return "".join(c if c.isprintable() else " " for c in text[:_TEXT_LENGTH])
