"""The settings of an attack that its triggers and strategies read."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, ValidationError, field_validator, model_validator

from ..core.options import Method, Options, explain
from ..core.recipe import Recipe

MOST = 1_000_000


class Schedule(Options):
    """In which rounds of the window attackers act, and whether the sampler favours them."""

    name: Literal["random", "fixed_frequency", "continuous", "single_shot"] = Field(
        "random", description="The kind of schedule."
    )
    every: int | None = Field(
        None, ge=1, le=MOST, description="Rounds between fixed_frequency's attacks."
    )
    force: Literal["rotation", "random", "all"] | None = Field(
        None, description="Who is forced in: one attacker in turn, `count` at random, or all."
    )
    count: int = Field(4, ge=1, le=MOST, description="How many attackers `force: random` picks.")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.name == "fixed_frequency" and self.every is None:
            raise ValueError("fixed_frequency needs a period: {name: fixed_frequency, every: 10}.")
        if self.name != "fixed_frequency" and self.every is not None:
            raise ValueError(f"{self.name} has no period. Drop `every`, or use fixed_frequency.")
        if self.name == "random" and self.force is not None:
            raise ValueError("random sampling forces nobody. Drop `force`, or use continuous.")
        return self

    @property
    def forcing(self) -> str | None:
        """How attackers are forced into their rounds, or None if they are left to chance."""
        return self.force or ("random" if self.name in ("fixed_frequency", "continuous") else None)


class AttackOptions(Options):
    """`AttackConfig` completes these with the methods, which themselves read them."""

    fraction: float = Field(0.1, ge=0, le=1, description="Share of clients that are attackers.")
    attackers: tuple[NonNegativeInt, ...] | None = Field(
        None, description="The attackers' ids, in place of a random `fraction`."
    )
    trigger: Method | None
    strategy: tuple[Method, ...]
    timing: Method
    start: int = Field(1, ge=1, description="The first round of the attack window.")
    stop: int | None = Field(None, ge=1, description="Its last round; the run's last if null.")
    schedule: Schedule = Field(Schedule(), description="Which rounds of the window are attacked.")
    labels: Literal["all2one", "all2all", "one2one", "random"] = Field(
        "all2one", description="Which classes the backdoor sends where."
    )
    target: int | None = Field(
        None, ge=0, description="The attacker's class; the published one, or else 0, if null."
    )
    source: int | None = Field(
        None, ge=0, description="The class that one2one moves; the lowest other class if null."
    )
    mixing: Literal["online", "offline", "multi_task"] = Field(
        "online", description="Poison part of each batch, fixed samples, or a copy of each batch."
    )
    ratio: float | None = Field(
        None, ge=0, le=1, description="Share of samples poisoned; the method's own if null."
    )
    poison_weight: float = Field(0.5, ge=0, le=1, description="multi_task's weight on the poison.")
    data: Literal["own", "shared"] = Field(
        "own", description="Train on each attacker's shard, or on one sample that all share."
    )
    shared_batches: int = Field(
        25, ge=1, le=MOST, description="The size of the shared sample, in batches."
    )
    training: dict[str, Any] = Field(
        default_factory=dict, description="Changes to the attacker's recipe; keys as in `training`."
    )
    control: bool = Field(False, description="Learn the trigger, but send honest updates.")

    @field_validator("training")
    @classmethod
    def _recipe_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        try:
            return Recipe.model_validate(given).model_dump(mode="json", include=set(given))
        except ValidationError as error:
            raise ValueError(explain(error)) from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.stop is not None and self.stop < self.start:
            raise ValueError(
                f"stop={self.stop} is before start={self.start}, so no round is attacked. "
                "Raise stop, or set it to null."
            )
        if self.attackers and len(set(self.attackers)) < len(self.attackers):
            raise ValueError("attackers lists a client twice. List each once.")
        if self.source is not None and self.labels != "one2one":
            raise ValueError(f"labels={self.labels} ignores source. Drop it, or use one2one.")
        if self.target is not None and self.labels in ("all2all", "random"):
            raise ValueError(f"labels={self.labels} ignores target. Set target to null.")
        return self

    def in_window(self, round: int) -> bool:
        return self.start <= round and (self.stop is None or round <= self.stop)
