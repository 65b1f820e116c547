"""The `attack` section of an experiment."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from .base import Stage, Strategy, Timing, Trigger
from .options import AttackOptions
from .registry import STRATEGIES, TIMINGS, TRIGGERS


class AttackConfig(AttackOptions):
    """Who attacks, when, and how."""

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

    @property
    def used_trigger(self) -> Trigger | None:
        """The trigger, unless a strategy has no use for one."""
        return None if any(strategy.untargeted for strategy in self.strategy) else self.trigger

    @property
    def knows_defense(self) -> bool:
        return any(strategy.knows_defense for strategy in self.strategy)
