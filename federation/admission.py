"""When a round closes, and whose updates count."""

import re
import statistics
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..core.options import Neutral, Options, Role
from ..core.shares import at_least, share_of

_TIME = re.compile(r"(\d+(?:\.\d*)?(?:e[-+]?\d{1,2})?|\.\d+) *(ms|s|x|)")

Time = float | str
"""Seconds, or a multiple of the calibration rounds' median latency such as `2.0x`."""


class Admission(Options):
    deadline: Time | list[Time | None] | dict[int, Time | None] | None = Field(
        None,
        description="Close a round after this long: seconds (`1.2s`), or a multiple of the median "
        "latency in the calibration rounds (`2x`). A list is cycled through from round 1. A "
        "mapping such as `{1: 3s, 50: 2s}` gives the deadline from each of those rounds on.",
    )
    keep_fastest: float | None = Field(
        None, gt=0, le=1, description="Close a round once this share has sent valid updates."
    )
    earliest: Time | None = Field(
        None, description="Leave out updates that take less than this: seconds, or a multiple."
    )
    lottery: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Keep this share of the invited, drawn at random from those on time.",
    )
    quorum: Annotated[float | None, Neutral(None)] = Field(
        None,
        gt=0,
        le=1,
        description="A round that admits less than this share of clients.per_round fails, and "
        "changes nothing.",
    )
    stragglers: Literal["cancel", "finish"] = Field(
        "cancel", description="Stop late clients, or wait for them to learn their true latency."
    )
    calibration_rounds: int = Field(
        3, ge=1, description="Uncut rounds at the start, when a time is a multiple."
    )
    timeout: Annotated[float, Role.CLOCK] = Field(
        1800,
        gt=0,
        description="Seconds after which a silent client is late in a timed run. In an untimed one "
        "its task goes to another process, and a second silence fails the run.",
    )

    @field_validator("deadline", mode="before")
    @classmethod
    def _deadlines(cls, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [_time(one) for one in given] or None
        if not isinstance(given, Mapping):
            return _time(given)
        for first in given:
            if not str(first).isdecimal() or int(first) < 1:
                raise ValueError(
                    f"a mapping's keys are the rounds from which each deadline holds, as in "
                    f"{{1: 3s, 50: 2s}}, found {first!r:.40}."
                )
        return {int(first): _time(one) for first, one in given.items()} or None

    @field_validator("earliest", mode="before")
    @classmethod
    def _floor(cls, given: Any) -> Any:
        return _time(given)

    @model_validator(mode="after")
    def _can_admit(self) -> Self:
        for deadline in self._deadline_values:
            alike = self.earliest is not None and type(deadline) is type(self.earliest)
            if alike and _amount(self.earliest) >= _amount(deadline):
                raise ValueError(
                    f"earliest={self.earliest} is not before the deadline of {deadline}, so no "
                    "update could count. Lower earliest, or raise the deadline."
                )
        if self.lottery and self.keep_fastest and self.lottery >= self.keep_fastest:
            raise ValueError(
                f"lottery={self.lottery:g} would keep all that keep_fastest={self.keep_fastest:g} "
                "lets in, since both are shares of the invited. Lower lottery, or drop one."
            )
        return self

    @property
    def timed(self) -> bool:
        """Whether the clock decides which updates count."""
        return bool(self._deadline_values or self.keep_fastest or self.earliest)

    @property
    def relative(self) -> bool:
        """Whether the run begins with calibration rounds."""
        return any(isinstance(time, str) for time in (self.earliest, *self._deadline_values))

    def quota(self, invited: int) -> int:
        """The most updates that a round can admit."""
        return _count(self.lottery or self.keep_fastest, invited) or invited

    def fewest(self, per_round: int) -> int:
        """The updates that a round needs if it is not to fail."""
        return max(1, at_least(self.quorum, per_round)) if self.quorum else 0

    def deadline_in(self, round: int) -> Time | None:
        deadline = self.deadline
        if isinstance(deadline, list):
            return deadline[(round - 1) % len(deadline)]
        if isinstance(deadline, dict):
            return deadline.get(max((first for first in deadline if first <= round), default=0))
        return deadline

    @property
    def _deadline_values(self) -> list[Time]:
        given = list(self.deadline.values()) if isinstance(self.deadline, dict) else self.deadline
        return [time for time in (given if isinstance(given, list) else [given]) if time]


def _time(given: Any) -> Time | None:
    if given is None:
        return None
    match = _TIME.fullmatch(str(given).strip().lower())
    if not match or not 0 < float(match[1]) < 1e9:
        raise ValueError(
            f"expected a positive time such as 1.5s or 300ms, or a multiple of the median "
            f"latency such as 2x, found {given!r:.40}."
        )
    amount = float(match[1])
    return f"{amount}x" if match[2] == "x" else amount / (1000 if match[2] == "ms" else 1)


def _amount(time: Time | None) -> float:
    return float(str(time).removesuffix("x"))


def _count(share: float | None, invited: int) -> int | None:
    return None if share is None else max(1, share_of(share, invited))


@dataclass(frozen=True)
class Rule:
    """What one round is held to. `quota` counts the fastest, and `lottery` those drawn."""

    deadline_s: float | None = None
    quota: int | None = None
    calibrating: bool = False
    earliest_s: float | None = None
    lottery: int | None = None

    def record(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class Calibration:
    """The latencies seen in the uncut rounds, which give a relative time its length."""

    rounds: int = 0
    latencies: list[float] = field(default_factory=list)

    def rule(self, admission: Admission, invited: int, round: int = 1) -> Rule:
        calibrated = self.rounds >= admission.calibration_rounds and self.latencies
        if admission.relative and not calibrated:
            return Rule(calibrating=True)

        def seconds(time: Time | None) -> float | None:
            if isinstance(time, str):
                return _amount(time) * statistics.median(self.latencies)
            return time

        return Rule(
            deadline_s=seconds(admission.deadline_in(round)),
            quota=_count(admission.keep_fastest, invited),
            earliest_s=seconds(admission.earliest),
            lottery=_count(admission.lottery, invited),
        )

    def add_round(self, latencies: list[float]) -> None:
        self.rounds += 1
        self.latencies += latencies
