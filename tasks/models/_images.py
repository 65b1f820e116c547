"""What the image classifiers share."""

from typing import ClassVar

from ...core.errors import InputError
from ...core.task import TaskInfo
from ..base import Architecture


class ImageClassifier(Architecture):
    modalities = ("image",)
    smallest_side: ClassVar[int] = 1

    def check(self, info: TaskInfo) -> None:
        super().check(info)
        _, height, width = info.input_shape
        if min(height, width) < self.smallest_side:
            raise InputError(
                f"task.model: {self.name} needs images at least {self.smallest_side} pixels a "
                f"side, and those of {info.dataset} are {height} x {width}. Use cnn or mlp."
            )
