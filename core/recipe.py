"""How a client trains."""

from typing import Literal

from pydantic import Field

from .options import Options


class Recipe(Options):
    """Local training. The optimiser starts afresh in every round."""

    epochs: int = Field(2, ge=0, description="Passes over the shard in a round.")
    lr: float = Field(0.05, gt=0, description="Learning rate.")
    batch_size: int = Field(16, ge=1, description="Samples in a step.")
    optimizer: Literal["sgd", "adam", "adamw"] = Field("sgd", description="Local optimiser.")
    momentum: float = Field(0.9, ge=0, lt=1, description="SGD's momentum. Adam ignores it.")
    weight_decay: float = Field(5e-4, ge=0, description="L2 penalty; decoupled for adamw.")
    milestones: tuple[int, ...] = Field((), description="Epochs after which the rate is cut.")
    lr_factor: float = Field(0.1, gt=0, description="What each cut multiplies the rate by.")
    clip_gradient: float | None = Field(None, gt=0, description="Largest gradient norm.")
    mixed_precision: bool = Field(False, description="Compute in bfloat16 on CUDA.")

    def lr_in(self, epoch: int) -> float:
        """The learning rate of an epoch, counted from 0."""
        return self.lr * self.lr_factor ** sum(epoch >= cut for cut in self.milestones)
