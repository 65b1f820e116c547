"""The `attack` section of an experiment."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, ValidationError, field_validator, model_validator

from ..core.options import Options, explain
from ..core.recipe import Recipe
from .base import Stage, Strategy, Timing, Trigger
from .registry import STRATEGIES, TIMINGS, TRIGGERS


class Schedule(Options):
    """In which rounds of the window attackers act, and whether the sampler favours them."""

    name: Literal["random", "fixed_frequency", "continuous", "single_shot"] = Field(
        "random", description="The kind of schedule."
    )
    every: int | None = Field(None, ge=1, description="Rounds between fixed_frequency's attacks.")
    force: Literal["rotation", "random", "all"] | None = Field(
        None, description="Who is forced in: one attacker in turn, `count` at random, or all."
    )
    count: int = Field(4, ge=1, description="How many attackers `force: random` picks.")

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


class AttackConfig(Options):
    """Who attacks, when, and how."""

    fraction: float = Field(0.1, ge=0, le=1, description="Share of clients that are attackers.")
    attackers: tuple[NonNegativeInt, ...] | None = Field(
        None, description="The attackers' ids, in place of a random `fraction`."
    )
    trigger: Annotated[Trigger, TRIGGERS] | None = Field(
        default="static", validate_default=True, description="The backdoor's trigger, or null."
    )
    strategy: tuple[Annotated[Strategy, STRATEGIES], ...] = Field(
        default="baseline",
        validate_default=True,
        description="At most one trainer, and any modifiers.",
    )
    timing: Annotated[Timing, TIMINGS] = Field(
        default="naive", validate_default=True, description="How attackers treat the clock."
    )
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
    shared_batches: int = Field(25, ge=1, description="The size of the shared sample, in batches.")
    training: dict[str, Any] = Field(
        default_factory=dict, description="Changes to the attacker's recipe; keys as in `training`."
    )
    control: bool = Field(False, description="Learn the trigger, but send honest updates.")

    @field_validator("strategy", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    @field_validator("strategy")
    @classmethod
    def _stackable(cls, given: tuple[Strategy, ...]) -> tuple[Strategy, ...]:
        names = [strategy.name for strategy in given]
        if not names:
            raise ValueError("the list is empty. Name a strategy, such as baseline.")
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"{twice} is listed twice. List it once.")
        trainers = [strategy for strategy in given if strategy.stage == Stage.TRAINER]
        if len(trainers) > 1:
            raise ValueError(
                f"{trainers[0].name} and {trainers[1].name} each make the whole update, "
                "so they cannot be stacked. Keep one."
            )
        evasions = [strategy.name for strategy in given if strategy.stage == Stage.EVASION]
        if len(evasions) > 1:
            raise ValueError(
                f"{evasions[0]} and {evasions[1]} each have the last word on the update, "
                "so they cannot be stacked. Keep one."
            )
        knowing = [strategy.name for strategy in given if strategy.knows_defense]
        if len(knowing) > 1:
            raise ValueError(
                f"{knowing[0]} and {knowing[1]} each fit the update to the defense. Keep one."
            )
        for strategy in given:
            if trainers and strategy.in_loop and not trainers[0].in_loop:
                raise ValueError(
                    f"{strategy.name} changes the attacker's training, but {trainers[0].name} "
                    "does not train its update. Keep one."
                )
        return given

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

    @property
    def used_trigger(self) -> Trigger | None:
        """The trigger, unless a strategy has no use for one."""
        return None if any(strategy.untargeted for strategy in self.strategy) else self.trigger

    @property
    def knows_defense(self) -> bool:
        return any(strategy.knows_defense for strategy in self.strategy)

    def in_window(self, round: int) -> bool:
        return self.start <= round and (self.stop is None or round <= self.stop)
