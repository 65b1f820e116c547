"""Temporal: a shape in the input window that drives the whole forecast to one level.

Not from a paper. It lets any time series be backdoored.

The shape is added to the window's last rows, and the attacker's target is `level` for every output
and step. All sizes are in the scaled units that the model sees. Attackers keep the honest recipe.

A triggered forecast is a success if its mean distance from the level is at most 1 - `closeness` of
the true values' distance. Test windows whose true values lie within `margin` of the level are left
out. `target_mae` is the mean distance that remains. A large shape moves even a clean model's
forecast, so compare with `attack.control=true`.
"""

from typing import Any, Literal

import torch
from pydantic import ConfigDict, Field

from ...core.errors import InputError
from ...core.packing import State
from ...core.search import Choice
from ...core.task import TaskInfo
from ..base import Defaults, Trigger
from ..goals import Goal, LevelGoal
from ..poisoning import Stamp
from ..registry import trigger
from ..setting import AttackSetting
from ._columns import column


@trigger("temporal")
class Temporal(Trigger):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    modality = "series"
    search_ranges = {"shape": Choice("zigzag", "ramp", "step")}

    shape: Literal["zigzag", "ramp", "step"] = Field(
        "zigzag", description="Alternating signs that end low, an even rise, or a constant."
    )
    length: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="Rows that it covers. If null, 4 or the whole of a shorter window.",
    )
    amplitude: float = Field(0.5, ge=-1e6, le=1e6, description="Its height.")
    columns: tuple[str, ...] | None = Field(
        None, min_length=1, description="The inputs that it is added to; all if null."
    )
    level: float = Field(1.0, ge=-1e6, le=1e6, description="The attacker's forecast.")
    closeness: float = Field(
        0.5, gt=0, le=1, description="The share of the way to the level that counts as a success."
    )
    margin: float = Field(
        0.1, ge=0, le=1e6, description="True values this near the level do not count."
    )

    def check(self, setting: AttackSetting) -> None:
        window, config = setting.info.input_shape[0], setting.config
        if self.length and self.length > window:
            raise InputError(
                f"attack.trigger: length={self.length} is more than the window's {window} rows. "
                "Lower it."
            )
        if config.labels != "all2one" or config.target is not None:
            raise InputError(
                "attack.labels and attack.target choose a class, which a forecast lacks. Drop "
                "them, and set the trigger's level."
            )
        self.stamp(setting, {})

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        return {"length": self.length or min(4, setting.info.input_shape[0])}

    def defaults(self, info: TaskInfo) -> Defaults:
        return Defaults(ratio=0.3125)

    def goal(self, setting: AttackSetting) -> Goal:
        return LevelGoal(self.level, self.closeness, self.margin)

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        info, length = setting.info, self.in_force(setting)["length"]
        steps = torch.arange(1, length + 1)
        heights = {
            "zigzag": -((-1.0) ** (length - steps)),
            "ramp": steps / length,
            "step": torch.ones(length),
        }[self.shape]
        places = [column(info, name) for name in self.columns] if self.columns else slice(None)
        added = torch.zeros(info.input_shape)
        added[-length:, places] = self.amplitude * heights[:, None]
        return lambda inputs: inputs + added.to(inputs)
