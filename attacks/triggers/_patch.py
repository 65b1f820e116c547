"""Geometry and blending for triggers that paint part of an image.

Sizes follow the image: the patch side is 5 on 32 x 32, 4 on 28 x 28 and 10 on 64 x 64, as in
BackFed, and never below 2.
"""

from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import InputError
from ...core.packing import State
from ..base import Trigger
from ..poisoning import Stamp
from ..setting import AttackSetting


def blend(inputs: Tensor, mask: Tensor, pattern: Tensor | float) -> Tensor:
    """(1 - M) x + M T. A clamp here would give a pure white or black pattern no gradient."""
    return (1 - mask) * inputs + mask * pattern


def painter(mask: Tensor, pattern: Tensor | float = 1.0) -> Stamp:
    colour = torch.as_tensor(pattern)
    # The clamp only undoes rounding.
    return lambda inputs: blend(inputs, mask.to(inputs), colour.to(inputs)).clamp(0, 1)


def canvas(setting: AttackSetting) -> Tensor:
    """An empty mask, height x width."""
    return torch.zeros(setting.info.input_shape[-2:])


def default_side(setting: AttackSetting) -> int:
    shortest = min(setting.info.input_shape[-2:])
    return min(shortest, max(2, round(shortest * 5 / 32)))


def default_margin(setting: AttackSetting) -> int:
    return min(2, min(setting.info.input_shape[-2:]) // 14)


class Square(Trigger):
    """A trigger inside a square near the bottom right corner."""

    margins: ClassVar[int] = 1

    size: int | None = Field(
        None, ge=1, le=10_000, description="The square's side; by image size if null."
    )
    margin: int | None = Field(
        None, ge=0, le=10_000, description="Pixels between it and the edges; by image size if null."
    )

    def check(self, setting: AttackSetting) -> None:
        self.mask(setting)

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        margin = self.margins * default_margin(setting) if self.margin is None else self.margin
        return {"size": self.size or default_side(setting), "margin": margin}

    def cells(self, side: int) -> Tensor:
        """The part of the square that is painted."""
        return torch.ones(side, side)

    def mask(self, setting: AttackSetting) -> Tensor:
        mask, options = canvas(setting), self.in_force(setting)
        side, margin = options["size"], options["margin"]
        top, left = (length - margin - side for length in mask.shape)
        if min(top, left) < 0:
            raise InputError(
                f"attack.trigger: a square of side {side} with a margin of {margin} does not fit "
                f"in {mask.shape[0]} x {mask.shape[1]} images. Lower its size or margin."
            )
        mask[top : top + side, left : left + side] = self.cells(side)
        return mask

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        return painter(self.mask(setting))
