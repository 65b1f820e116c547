"""Min-Max: stray from the mean as far as the two most distant honest updates are apart.

Shejwalkar and Houmansadr, NDSS 2021. Designed against rules that judge by distance.

The update is the mean plus gamma times a unit vector. Gamma is the largest that keeps the update
within the honest set's diameter of every member. Each member bounds it by a quadratic's upper root.
"""

from torch import Tensor

from ..registry import strategy
from ._informed import View
from ._within_spread import WithinSpread


@strategy("min_max")
class MinMax(WithinSpread):
    def reach(self, view: View, unit: Tensor) -> float:
        offsets = view.mean - view.rows
        along, squares = (offsets @ unit).double().cpu(), offsets.norm(dim=1).double().cpu() ** 2
        room = (view.squared_distances.max() - squares).clamp(min=0)
        return float(((along**2 + room).sqrt() - along).min())
