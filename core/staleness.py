"""How much an update counts, given how many steps the model has taken since its base."""

import math
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from .options import Options


class Damping(Options):
    """s(t) is 1, (1 + t)^-p, 1 / (p (t - b) + 1) past b, or exp(-p t)."""

    name: Literal["constant", "polynomial", "hinge", "exponential"] = Field(
        "polynomial", description="The function of the staleness."
    )
    p: float | None = Field(
        None, ge=0, le=100, description="How fast it falls: 10 for hinge, and else 0.5, if null."
    )
    b: int | None = Field(None, ge=0, description="Where a hinge starts to fall; 4 if null.")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        if self.b is not None and self.name != "hinge":
            raise ValueError(f"{self.name} has no b. Drop it, or use hinge.")
        if self.p is not None and self.name == "constant":
            raise ValueError("constant has no p. Drop it, or use polynomial.")
        return self

    def of(self, staleness: int) -> float:
        if self.name == "constant":
            return 1.0
        if self.name == "hinge":
            past = max(0, staleness - (4 if self.b is None else self.b))
            return 1 / ((10 if self.p is None else self.p) * past + 1)
        rate = 0.5 if self.p is None else self.p
        return math.exp(
            -rate * (staleness if self.name == "exponential" else math.log1p(staleness))
        )


class BufferRules(Options):
    """What anyone may know of an asynchronous server."""

    size: int
    max_staleness: int
    weight: Damping
