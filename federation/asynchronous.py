"""The `asynchronous` section: a server that steps whenever enough updates have come."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ..core.options import Options
from ..core.staleness import BufferRules, Damping


class Asynchronous(Options):
    name: Literal["fedbuff", "fedasync"] = Field(
        "fedbuff",
        description="FedBuff adds the mean of a buffer of updates. FedAsync moves towards one "
        "client's model.",
    )
    buffer: int | None = Field(
        None,
        ge=1,
        description="K, the updates in a step; 10 if null. It replaces clients.per_round.",
    )
    concurrency: int | None = Field(
        None, ge=1, description="C, the clients at work at once; 2K if null, or 10 under FedAsync."
    )
    max_staleness: int | None = Field(
        None, ge=0, description="An update that missed more steps is late; 10 C / K if null."
    )
    weight: Damping = Field(Damping(), description="An update's factor for the steps it missed.")
    divide: Literal["count", "weights"] = Field(
        "count", description="Divide the sum by the number of updates, or by their weights' sum."
    )
    mixing: float | None = Field(None, gt=0, le=1, description="FedAsync's alpha; 0.9 if null.")
    cooldown: int = Field(
        0, ge=0, description="Steps that a client sits out after the one that ended its task."
    )
    dispatch: Literal["arrival", "step"] = Field(
        "arrival", description="Fill a free place at once, or only after a step."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {} if given is True else {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.name == "fedasync" and (self.size != 1 or self.divide != "count"):
            raise ValueError("fedasync steps on each update alone. Drop buffer and divide.")
        if self.name == "fedbuff" and self.mixing is not None:
            raise ValueError("mixing is fedasync's. Under fedbuff, server.lr sets a step's size.")
        if self.dispatch == "step" and self.size > (self.concurrency or self.size):
            raise ValueError(
                f"with dispatch=step, concurrency={self.concurrency} never fills a buffer of "
                f"{self.size}. Raise it to that."
            )
        return self

    @property
    def size(self) -> int:
        return self.buffer or (1 if self.name == "fedasync" else 10)

    def places(self, population: int) -> int:
        usual = 10 if self.name == "fedasync" else 2 * self.size
        return self.concurrency or min(usual, population)

    def rules(self, population: int) -> BufferRules:
        usual = -(-10 * self.places(population) // self.size)
        oldest = usual if self.max_staleness is None else self.max_staleness
        return BufferRules(size=self.size, max_staleness=oldest, weight=self.weight)

    def weight_of(self, staleness: int) -> float:
        alpha = self.mixing or (0.9 if self.name == "fedasync" else 1.0)
        return alpha * self.weight.of(staleness)
