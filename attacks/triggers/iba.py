"""IBA: a network that adds bounded noise, made to measure for each image.

Nguyen et al., NeurIPS 2023, with BackFed's settings.

The trigger is clip(x + epsilon g(x)). In each round the leader trains g to fool the global model,
until it does so on the leader's own data. Epsilon shrinks with the rounds since the first search.
Such a trigger is close to an adversarial example, so always compare it with `attack.control=true`.

Colour images get a U-Net, which is 31 MB at each hand-over, and others a small autoencoder.
"""

from typing import Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from ...core.model import Model
from ...core.optim import Adam
from ...core.packing import State
from ...core.search import Range
from ...core.seeds import seeded
from ..base import Trigger
from ..poisoning import Stamp
from ..registry import trigger
from ..setting import AttackSetting
from ..turn import Turn
from ._generators import Autoencoder, UNet
from ._learned import THREAT, searching

_AT_ONCE = 64


@trigger("iba")
class Iba(Trigger):
    revision = 2
    threat = THREAT
    learned = True
    costly = True
    search_ranges = {"lr": Range(0.001, 0.05, log=True)}

    epsilon: float = Field(0.3, gt=0, le=1, description="The first bound on a pixel's change.")
    min_epsilon: float = Field(0.05, gt=0, le=1, description="The bound's floor.")
    decay: float = Field(0.99, gt=0, le=1, description="What each round multiplies the bound by.")
    passes: int = Field(
        200, ge=1, le=10_000, description="The most passes over the leader's data in a round."
    )
    lr: float = Field(0.01, gt=0, le=1e6, description="Adam's learning rate for the generator.")
    stop_asr: float | None = Field(
        0.85, gt=0, le=1, description="Stop after a pass with this local ASR; never if null."
    )
    generator: Literal["auto", "unet", "autoencoder"] = Field("auto", description="The network.")
    share_epsilon: bool = Field(
        True, description="If false, followers and the evaluator stay at the first bound."
    )
    batch_statistics: bool = Field(
        False, description="Stamp in training mode, so that an image depends on its batch."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"share_epsilon": False, "batch_statistics": True}

    @model_validator(mode="after")
    def _floor_is_lower(self) -> Self:
        if self.min_epsilon > self.epsilon:
            raise ValueError(
                f"min_epsilon={self.min_epsilon} is above epsilon={self.epsilon}. Lower it."
            )
        return self

    def bound(self, rounds: int) -> float:
        """Epsilon, so many rounds after the first search."""
        return max(self.min_epsilon, self.epsilon * self.decay**rounds)

    def initial(self, setting: AttackSetting) -> State:
        return {"generator": self._network(setting).vector, "first": None, "epsilon": self.epsilon}

    def search(self, turn: Turn, state: State) -> State:
        first = state["first"] or turn.work.round
        epsilon = self.bound(turn.work.round - first)
        network = self._network(turn.setting, state, turn.work.model.device)
        optimizer = Adam([network.parameters])
        weights = list(network.module.parameters())
        with searching(turn, self.goal(turn.setting)) as search:
            for number in range(self.passes):
                for inputs, targets in search.batches(number, whole=True):
                    network.zero_gradient()
                    triggered = _perturb(network.module, inputs, epsilon)
                    search.loss(triggered, targets).backward(inputs=weights)
                    optimizer.step([network.gradient], self.lr)
                if search.is_over(self.stop_asr):
                    break
        # A global model that has diverged must not ruin the trigger for good.
        found = network.vector.cpu() if network.vector.isfinite().all() else state["generator"]
        return {"generator": found, "first": first, "epsilon": epsilon}

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        return self._stamp(setting, state, self._shared_bound(state))

    def training_stamp(self, turn: Turn, state: State) -> Stamp:
        epsilon = state["epsilon"] if turn.leads else self._shared_bound(state)
        turn.details["epsilon"] = epsilon
        return self._stamp(turn.setting, state, epsilon)

    def figures(self, state: State) -> dict[str, float]:
        return {"epsilon": self._shared_bound(state)}

    def _shared_bound(self, state: State) -> float:
        return float(state["epsilon"]) if self.share_epsilon else self.epsilon

    def _stamp(self, setting: AttackSetting, state: State, epsilon: float) -> Stamp:
        module = self._network(setting, state).module.train(self.batch_statistics)

        def stamp(inputs: Tensor) -> Tensor:
            module.to(inputs.device)
            parts = [inputs] if self.batch_statistics else inputs.split(_AT_ONCE)
            with torch.no_grad():
                return torch.cat([_perturb(module, part, epsilon) for part in parts])

        return stamp

    def _network(
        self, setting: AttackSetting, state: State | None = None, device: torch.device | str = "cpu"
    ) -> Model:
        channels = setting.info.input_shape[0]
        colour = self.generator == "unet" or (self.generator == "auto" and channels > 1)
        with seeded(setting.scene.seed, "generator"):
            network = Model(UNet(channels) if colour else Autoencoder(channels), device)
        if state is not None:
            network.load(state["generator"])
        return network


def _perturb(module: nn.Module, inputs: Tensor, epsilon: float) -> Tensor:
    # BatchNorm cannot take statistics of one value, and the U-Net may narrow to one pixel.
    alone = module.training and len(inputs) == 1
    noise: Tensor = module(torch.cat([inputs, inputs]))[:1] if alone else module(inputs)
    return (inputs + epsilon * noise).clamp(0, 1)
