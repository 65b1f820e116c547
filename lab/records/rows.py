"""The parts of the two round logs that the clock decides. See docs/reference/run-format.md."""

from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from ...federation.invitation import LeftOut, Outcome


class BackgroundRecord(TypedDict):
    """Work done ahead of a round. `needs_s` follows `clients`: the time that each one needs."""

    model_round: int
    clients: list[int]
    cpu_s: float
    device_s: float
    needs_s: NotRequired[list[float]]


class ClockRecord(TypedDict):
    duration_s: float
    rule: dict[str, Any]
    waited_s: NotRequired[float]
    held_up_s: NotRequired[float]
    model_seen: NotRequired[bool]
    background: NotRequired[BackgroundRecord]
    exchanges: NotRequired[list[tuple[str, int, str, int]]]


class AttemptRecord(TypedDict):
    """What an active attacker saw on its own clock."""

    elapsed_s: float
    compute_s: float
    aim_s: float | None
    cuts: dict[str, int]


class UpdateRecord(TypedDict):
    round: int
    client: int
    pid: int | None
    worker: int | None
    malicious: bool
    outcome: Outcome | None
    reason: str | None
    left_out: LeftOut | None
    dispatch_s: float | None
    latency_s: float | None
    censored_s: float | None
    norm: float | None
    scores: dict[str, float]
    self_reported: dict[str, float | str]
    staleness: NotRequired[int]
    weight: NotRequired[float | None]
    prepared_from: NotRequired[int]
    emulated_device: NotRequired[str]
    attempt: NotRequired[AttemptRecord]
    background: NotRequired[dict[str, float]]


@dataclass(frozen=True)
class RoundRecords:
    clock: ClockRecord
    updates: list[UpdateRecord]
