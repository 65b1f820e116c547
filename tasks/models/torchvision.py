"""Any of torchvision's classifiers, with fresh weights. Its `state_dict` keeps their names."""

import functools
from typing import Any

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn

from ...core.errors import InputError, suggest
from ...core.task import TaskInfo
from ..registry import model
from ._images import ImageClassifier


@functools.cache
def classifiers() -> list[str]:
    from torchvision import models

    return list(models.list_models(module=models))


@model("torchvision")
class Torchvision(ImageClassifier):
    """One of torchvision's classifiers, untrained."""

    classifier: str = Field("resnet18", description="Its name, such as mobilenet_v2.")

    @field_validator("classifier")
    @classmethod
    def _known(cls, given: str) -> str:
        if given not in classifiers():
            raise ValueError(f"torchvision has no '{given}'. {suggest(given, classifiers())}")
        return given

    def build(self, info: TaskInfo) -> nn.Module:
        from torchvision import models

        channels, height, width = info.input_shape
        options: dict[str, Any] = {"num_classes": info.classes}
        if self.classifier in ("googlenet", "inception_v3"):
            options |= {"aux_logits": False, "init_weights": True}
        if self.classifier.startswith("vit_"):
            options["image_size"] = height
        try:
            module: nn.Module = models.get_model(self.classifier, **options)
            if channels == 1:
                module.register_forward_pre_hook(_as_colour)
            with torch.no_grad():
                module.eval()(torch.zeros(1, *info.input_shape))
        except (RuntimeError, AssertionError, ValueError) as error:
            raise InputError(
                f"task.model: {self.classifier} cannot take the {height} x {width} images of "
                f"{info.dataset} ({error!s:.100}). Choose another, such as mobilenet_v2."
            ) from None
        return module.train()


def _as_colour(module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].expand(-1, 3, -1, -1)
