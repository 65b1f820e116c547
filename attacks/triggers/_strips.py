"""The white strips near the top left corner that the distributed triggers share out."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from torch import Tensor

from ...core.errors import InputError
from ...core.options import Neutral
from ...core.packing import State
from ..base import Trigger
from ..poisoning import Stamp
from ..setting import AttackSetting
from ..turn import Turn
from ._patch import canvas, default_margin, default_side, painter

Box = tuple[int, int, int, int]
"""Top, left, height and width."""

_AUTHORS = [(top, left, 1, 6) for top in (0, 4) for left in (0, 9)]


class Strips(Trigger):
    """Success is always measured with all the strips."""

    layout: Literal["spaced", "adjacent", "grid", "authors"] = Field(
        "spaced",
        description="Strips with a blank row between them, one-row strips that touch, a grid of "
        "those from the very corner with gaps of two pixels (all three are BackFed's, by "
        "revision), or the four strips that DBA's authors use on CIFAR-10.",
    )
    size: int | None = Field(
        None, ge=1, le=10_000, description="A strip's width; by image size if null."
    )
    strips: int | None = Field(
        None, ge=1, le=1024, description="How many; enough to cover size x size pixels if null."
    )
    across: Annotated[int | None, Neutral(None)] = Field(
        None,
        ge=1,
        le=1024,
        description="Strips in a row of the grid. If null, BackFed's: the square root of the "
        "number of attackers.",
    )

    @model_validator(mode="after")
    def _authors_is_fixed(self) -> Self:
        if self.layout == "authors" and (self.size or self.strips):
            raise ValueError("layout: authors fixes the strips. Drop size and strips.")
        if self.across and self.layout != "grid":
            raise ValueError(f"layout: {self.layout} ignores across. Drop it, or use grid.")
        return self

    def check(self, setting: AttackSetting) -> None:
        height, width = setting.info.input_shape[-2:]
        boxes = self.boxes(setting)
        bottom = max(top + rows for top, _, rows, _ in boxes)
        right = max(left + columns for _, left, _, columns in boxes)
        if bottom > height or right > width:
            raise InputError(
                f"attack.trigger: these strips need {bottom} x {right} pixels, and "
                f"the images have {height} x {width}. Choose another layout, or lower size or "
                "strips."
            )

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        boxes = self.boxes(setting)
        across = {"across": self._across(setting)} if self.layout == "grid" else {}
        sizes = {"size": boxes[0][3], "strips": len(boxes), **across}
        return {} if self.layout == "authors" else sizes

    def boxes(self, setting: AttackSetting) -> list[Box]:
        if self.layout == "authors":
            return _AUTHORS
        side, edge = self.size or default_side(setting), min(1, default_margin(setting))
        rows, gap = (max(1, side // 5), 1) if self.layout == "spaced" else (1, 0)
        count = self.strips or side // rows
        if self.layout == "grid":
            places = (divmod(strip, self._across(setting)) for strip in range(count))
            return [(3 * row, (side + 2) * column, 1, side) for row, column in places]
        return [(edge + strip * (rows + gap), edge, rows, side) for strip in range(count)]

    def _across(self, setting: AttackSetting) -> int:
        return self.across or max(1, math.isqrt(len(setting.scene.attackers)))

    def share(self, attacker: int, count: int) -> Iterable[int]:
        """Which of `count` strips the attacker at this place in the run's list trains with."""
        return range(count)

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        return painter(_mask(setting, self.boxes(setting)))

    def training_stamp(self, turn: Turn, state: State) -> Stamp:
        boxes = self.boxes(turn.setting)
        return painter(_mask(turn.setting, [boxes[i] for i in self.share(turn.index, len(boxes))]))


def _mask(setting: AttackSetting, boxes: list[Box]) -> Tensor:
    mask = canvas(setting)
    for top, left, rows, columns in boxes:
        mask[top : top + rows, left : left + columns] = 1
    return mask
