"""Shuffle the samples and deal them out evenly."""

import numpy as np
from numpy.typing import NDArray

from ..base import Data, Partition
from ..registry import partition


@partition("iid")
class Iid(Partition):
    """Equal random shares."""

    def split(
        self, data: Data, population: int, random: np.random.Generator
    ) -> list[NDArray[np.int64]]:
        return np.array_split(random.permutation(len(data.train)), population)
