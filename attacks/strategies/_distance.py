"""A penalty on the distance from some parameters."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...core.training import Hook, Loop


@dataclass
class Distance(Hook):
    """Add the gradient of weight x |parameters - anchor|, which is 0 at the anchor.

    The norm is taken over each of `spans` separately, and the norms are summed.
    """

    anchor: Tensor
    weight: float
    spans: tuple[slice, ...] = (slice(None),)

    def gradient(self, loop: Loop) -> None:
        if not self.weight:
            return
        for span in self.spans:
            offset = loop.model.parameters[span] - self.anchor[span]
            length = offset.norm()
            loop.model.gradient[span].addcmul_(
                offset, torch.where(length > 0, self.weight / length, 0.0)
            )
