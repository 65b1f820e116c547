"""The 1,797 handwritten digits of 8 x 8 pixels that come with scikit-learn.

Alpaydin and Kaynak, Optical Recognition of Handwritten Digits, UCI repository, 1998.
"""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from ...core.options import Neutral
from ...core.seeds import generator
from ...core.task import Shard, TaskInfo
from ..base import Samples, Source
from ..registry import dataset
from ._files import refuse_path

_TEST_IMAGES = 360


@dataset("digits")
class Digits(Source):
    """Handwritten digits of 8 x 8 pixels. Needs no download."""

    per_client: Annotated[int | None, Neutral(None)] = Field(
        None,
        ge=1,
        description="If clients would hold fewer on average, several hold each digit. For "
        "demonstrations: such clients are not independent.",
    )

    def copies(self, samples: int, population: int) -> int:
        """How many groups of clients each divide all the training samples among themselves."""
        return math.ceil(population / max(1, samples // self.per_client)) if self.per_client else 1

    def read(self, path: Path | None) -> Samples:
        refuse_path(self.name, path)
        # Reading the file takes 10 ms, and importing scikit-learn to do so takes a second.
        package = find_spec("sklearn")
        assert package and package.origin
        file = Path(package.origin).parent / "datasets" / "data" / "digits.csv.gz"
        table = torch.from_numpy(np.loadtxt(file, delimiter=","))
        images = (table[:, :-1] * 255 / 16).round().byte().view(-1, 1, 8, 8)
        everything = Shard(images, table[:, -1].long())
        order = torch.randperm(len(everything), generator=generator(0, "digits"))
        info = TaskInfo(
            dataset=self.name,
            kind="classification",
            modality="image",
            input_shape=(1, 8, 8),
            classes=10,
            class_names=tuple("0123456789"),
        )
        return Samples(info, everything[order[_TEST_IMAGES:]], everything[order[:_TEST_IMAGES]])
