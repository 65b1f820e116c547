"""One client's invitation to one round, and how it ended."""

from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["accepted", "filtered", "late", "invalid", "lost"]
OUTCOMES: tuple[Outcome, ...] = ("accepted", "filtered", "late", "invalid", "lost")

LeftOut = Literal["slow", "early", "lottery", "quorum", "stale"]
"""Why an invitation ended `late`, which is the outcome of all that admission leaves out."""

DROPPED_OUT = "its emulated device dropped out"
LEFT = "its emulated device left"


@dataclass(frozen=True)
class Claims:
    """What an update says of the work behind it."""

    num_examples: int
    steps: int


@dataclass(frozen=True)
class ClockReport:
    """What a client saw of a task on its own clock. Admission never reads it.

    Attributes:
        elapsed_s: From getting the task to the end of the upload, or to being cancelled.
        compute_s: How long its device spent computing.
        saw_model: Whether the download came through.
        aim_s: When it meant to be done, if it had an aim.
        cuts: Where each share of its budget ran out, which a replay repeats.
    """

    elapsed_s: float
    compute_s: float
    saw_model: bool
    aim_s: float | None = None
    cuts: dict[str, int] = field(default_factory=dict)


@dataclass(eq=False)
class Invitation:
    """An update that passes intake on time is `accepted`, until a defense says `filtered`.

    Attributes:
        row: Its place in the round's matrix.
        note: For the client's own code. The server does not read it.
        stays_s: How long after its dispatch the client's emulated device leaves, if it ever does.
        dispatched: When the task was sent, on the engine's clock.
        dispatch_s: The same, counted from the round's first dispatch.
        latency_s: From dispatch to the end of the upload. None if that end was never seen.
        censored_s: How long a late client had run when the server stopped waiting for it.
        norm: The length of an admitted update's trainable part.
        weight: An accepted update's factor for its age, in asynchronous training.
        over: Whether the server expects nothing more for it.
    """

    round: int
    client: int
    row: int
    note: bytes = b""
    stays_s: float | None = None
    worker: int | None = None
    pid: int | None = None
    dispatched: float | None = None
    dispatch_s: float | None = None
    outcome: Outcome | None = None
    reason: str | None = None
    left_out: LeftOut | None = None
    latency_s: float | None = None
    censored_s: float | None = None
    claims: Claims | None = None
    state: bytes | None = None
    norm: float | None = None
    weight: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    clock: ClockReport | None = None
    self_reported: dict[str, float | str] = field(default_factory=dict)
    over: bool = False
