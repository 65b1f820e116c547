"""The triggers, strategies and timings by name."""

from typing import TYPE_CHECKING

from ..core.registry import Registry

if TYPE_CHECKING:
    from .base import Strategy, Timing, Trigger

TRIGGERS: "Registry[Trigger]" = Registry("trigger", f"{__package__}.triggers")
STRATEGIES: "Registry[Strategy]" = Registry(
    "strategy", f"{__package__}.strategies", f"{__package__}.untargeted"
)
TIMINGS: "Registry[Timing]" = Registry("timing", f"{__package__}.timing")

trigger = TRIGGERS.register
strategy = STRATEGIES.register
timing = TIMINGS.register
