"""Made-up digits of 8 x 8 pixels, as many as a large population needs. None of them is real.

Each is drawn from a Gaussian with the mean and covariance of one class of `digits`. The draws are
independent, so no test image is a copy of a training one.
"""

from pathlib import Path

import numpy as np
import torch
from pydantic import Field

from ...core.seeds import numpy_generator
from ...core.task import Shard
from ..base import Samples, Source
from ..registry import dataset
from ._files import refuse_path
from .digits import Digits

_TEST_IMAGES = 2000
_AT_ONCE = 2**14


@dataset("synthetic_digits")
class SyntheticDigits(Source):
    """Generated digits of 8 x 8 pixels, in any number. Needs no download."""

    samples: int = Field(20_000, ge=10, le=2 * 10**7, description="Training images to generate.")

    def read(self, path: Path | None) -> Samples:
        refuse_path(self.name, path)
        real = Digits().read(None)
        info = real.info.model_copy(update={"dataset": self.name})
        train = self._draw(real.train, self.samples, "train")
        return Samples(info, train, self._draw(real.train, _TEST_IMAGES, "test"), mapped=True)

    def _draw(self, real: Shard, count: int, part: str) -> Shard:
        images = np.empty((count, 64), dtype=np.uint8)
        for label in range(10):
            pixels = real.inputs[real.targets == label].flatten(1).double().numpy()
            # The border never varies, and only a matrix of full rank has this factor.
            factor = np.linalg.cholesky(np.cov(pixels.T) + 1e-3 * np.eye(64))
            random, own = numpy_generator(0, self.name, part, label), images[label::10]
            for start in range(0, len(own), _AT_ONCE):
                block = own[start : start + _AT_ONCE]
                drawn = pixels.mean(axis=0) + random.standard_normal(block.shape) @ factor.T
                block[:] = drawn.round().clip(0, 255)
        return Shard(torch.from_numpy(images).view(-1, 1, 8, 8), torch.arange(count) % 10)
