"""How a client trains."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from .options import Options


class Recipe(Options):
    """Local training. The optimiser starts afresh in every round."""

    epochs: int = Field(2, ge=0, le=10_000, description="Passes over the shard in a round.")
    lr: float = Field(0.05, gt=0, le=1e30, description="Learning rate.")
    batch_size: int = Field(16, ge=1, le=10**9, description="Samples in a step.")
    optimizer: Literal["sgd", "adam", "adamw"] = Field("sgd", description="Local optimiser.")
    momentum: float = Field(0.9, ge=0, lt=1, description="SGD's momentum. Adam ignores it.")
    weight_decay: float = Field(5e-4, ge=0, le=1e6, description="L2 penalty; decoupled for adamw.")
    milestones: tuple[int, ...] = Field((), description="Epochs after which the rate is cut.")
    lr_factor: float = Field(0.1, gt=0, le=1e6, description="What each cut multiplies the rate by.")
    clip_gradient: float | None = Field(None, gt=0, le=1e30, description="Largest gradient norm.")
    mixed_precision: bool = Field(
        False, description="Compute in bfloat16 on CUDA, unless the model is recurrent."
    )

    @model_validator(mode="after")
    def _rate_stays_finite(self) -> Self:
        if math.log10(max(self.lr, 1)) + len(self.milestones) * math.log10(self.lr_factor) > 30:
            raise ValueError(
                f"lr_factor={self.lr_factor:g} at {len(self.milestones)} milestones takes the rate "
                "past 1e30. Lower lr_factor."
            )
        return self

    def lr_in(self, epoch: int) -> float:
        """The learning rate of an epoch, counted from 0."""
        return self.lr * self.lr_factor ** sum(epoch >= cut for cut in self.milestones)
