"""Blended: mix a faint pattern into the whole image.

Chen et al., 2017.

The pattern is uniform noise, drawn once from the run's seed. BackFed blends in a picture.
"""

import torch
from pydantic import Field

from ...core.packing import State
from ...core.seeds import generator
from ..base import Trigger
from ..poisoning import Stamp
from ..registry import trigger
from ..setting import AttackSetting
from ._patch import painter


@trigger("blended")
class Blended(Trigger):
    opacity: float = Field(0.2, gt=0, le=1, description="The pattern's share of each pixel.")

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        random = generator(setting.scene.seed, "blended")
        noise = torch.rand(setting.info.input_shape, generator=random)
        return painter(torch.tensor(self.opacity), noise)
