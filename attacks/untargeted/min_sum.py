"""Min-Sum: stray from the mean as far as the most outlying honest update does.

Shejwalkar and Houmansadr, NDSS 2021. Designed against rules that judge by distance.

The update is the mean plus gamma times a unit vector. Its summed squared distance to the honest
updates may equal the largest such sum of a member, which makes gamma the largest distance of a
member from the mean. The authors find it by bisection, and cap it at 20.
"""

from torch import Tensor

from ..registry import strategy
from ._informed import View
from ._within_spread import WithinSpread


@strategy("min_sum")
class MinSum(WithinSpread):
    def reach(self, view: View, unit: Tensor) -> float:
        return float((view.rows - view.mean).norm(dim=1).max())
