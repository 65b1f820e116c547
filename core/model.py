"""A torch module whose parameters, gradients and buffers are views into flat vectors."""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from .columns import empty
from .layout import Layout


class Model:
    """Loading, stepping, clipping or masking the module is one operation on one vector.

    Attributes:
        vector: Everything that travels: trainable parameters, then float buffers.
        parameters: The trainable part of `vector`.
    """

    def __init__(self, module: nn.Module, device: torch.device | str = "cpu") -> None:
        self.module = module.to(device)
        self.layout = Layout.of(module)
        self.tensors: dict[str, Tensor] = {
            **dict(module.named_parameters()),
            **dict(module.named_buffers()),
        }
        self._gradient: Tensor | None = None
        self._bind(self.layout.flatten(self.tensors))

    @property
    def device(self) -> torch.device:
        return self.vector.device

    @property
    def gradient(self) -> Tensor:
        """The flat gradient, which `backward` adds to once `zero_gradient` has been called."""
        if self._gradient is None:
            self._gradient = torch.zeros_like(self.parameters)
            for entry in self.layout.parameters:
                self.tensors[entry.name].grad = entry.view(self._gradient)
        return self._gradient

    def zero_gradient(self) -> None:
        """Use this and never `module.zero_grad()`, which would detach the views."""
        self.gradient.zero_()

    def load(self, vector: Tensor) -> None:
        self.vector.copy_(vector)

    def surrender(self) -> Tensor:
        """Give the vector away. Until the next `load` the model has no values, and no pages."""
        vector = self.vector
        self._bind(empty(len(vector), self.device))
        return vector

    def clone(self) -> "Model":
        return Model(copy.deepcopy(self.module), self.device)

    def state_dict(self) -> dict[str, Tensor]:
        """A copy on the CPU that `module.load_state_dict` accepts."""
        return {
            name: value.to("cpu", copy=True) for name, value in self.module.state_dict().items()
        }

    def constants(self) -> dict[str, Tensor]:
        """The saved tensors outside `vector`: frozen parameters and integer buffers."""
        outside = self.module.state_dict().keys() - {entry.name for entry in self.layout.entries}
        return {name: tensor.detach() for name, tensor in self.tensors.items() if name in outside}

    def load_constants(self, constants: Mapping[str, Tensor]) -> None:
        for name, value in constants.items():
            self.tensors[name].detach().copy_(value)

    def _bind(self, vector: Tensor) -> None:
        self.vector, self.parameters = vector, vector[: self.layout.trainable]
        for entry in self.layout.entries:
            self.tensors[entry.name].data = entry.view(vector)
