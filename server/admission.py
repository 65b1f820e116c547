"""When a round closes."""

import math
import re
import statistics
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pydantic import Field, field_validator

from ..core.options import Options

_DEADLINE = re.compile(r"(\d+(?:\.\d*)?(?:e-?\d{1,2})?|\.\d+) *(ms|s|x|)")


class Admission(Options):
    deadline: float | str | None = Field(
        None,
        description="Close a round after this long: seconds (`1.2s`), or a multiple of the median "
        "latency in the calibration rounds (`2x`).",
    )
    keep_fastest: float | None = Field(
        None, gt=0, le=1, description="Close a round once this share has sent valid updates."
    )
    stragglers: Literal["cancel", "finish"] = Field(
        "cancel", description="Stop late clients, or wait for them to learn their true latency."
    )
    calibration_rounds: int = Field(
        3, ge=1, description="Uncut rounds at the start, when the deadline is a multiple."
    )
    timeout: float = Field(
        1800, gt=0, description="Seconds after which a silent client is late under any rule."
    )

    @field_validator("deadline", mode="before")
    @classmethod
    def _seconds_or_multiple(cls, given: Any) -> Any:
        if given is None:
            return None
        match = _DEADLINE.fullmatch(str(given).strip().lower())
        if not match or float(match[1]) == 0:
            raise ValueError(
                f"expected a positive time such as 1.5s or 300ms, or a multiple of the median "
                f"latency such as 2x, found {given!r:.40}."
            )
        amount = float(match[1])
        return {"x": f"{amount}x", "ms": amount / 1000}.get(match[2], amount)

    @property
    def timed(self) -> bool:
        """Whether the clock decides which updates count."""
        return self.deadline is not None or self.keep_fastest is not None

    def quota(self, invited: int) -> int:
        """The most updates that a round can admit."""
        if self.keep_fastest is None:
            return invited
        return max(1, math.floor(self.keep_fastest * invited + 1e-9))


@dataclass(frozen=True)
class Rule:
    """What one round is held to."""

    deadline_s: float | None = None
    quota: int | None = None
    calibrating: bool = False

    def record(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class Calibration:
    """The latencies seen in the uncut rounds, which give a relative deadline its length."""

    rounds: int = 0
    latencies: list[float] = field(default_factory=list)

    def rule(self, admission: Admission, invited: int) -> Rule:
        deadline = admission.deadline
        if isinstance(deadline, str):
            if self.rounds < admission.calibration_rounds or not self.latencies:
                return Rule(calibrating=True)
            deadline = float(deadline.removesuffix("x")) * statistics.median(self.latencies)
        return Rule(deadline, None if admission.keep_fastest is None else admission.quota(invited))

    def add_round(self, latencies: list[float]) -> None:
        self.rounds += 1
        self.latencies += latencies
