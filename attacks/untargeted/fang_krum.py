"""Fang's attack on Krum: the largest step against the honest signs that Krum would still pick.

Fang et al., USENIX Security 2020.

Every colluder sends -lambda x the signs of the honest mean. Lambda is halved from 1 until a local
Krum, run on the honest updates and copies of that vector, picks a copy. Omniscient attackers use
as many copies as they are. Colluders try one copy, then two and so on, and if none is ever picked
send the last lambda, which is below 1e-5.
"""

import torch
from torch import Tensor

from ..colluding import krum_scores
from ..registry import strategy
from ..turn import Turn
from ._informed import Informed, View

_SIZES = [0.5**halvings for halvings in range(18)]


@strategy("fang_krum")
class FangKrum(Informed):
    def craft(self, view: View, turn: Turn) -> Tensor:
        count, against = len(view.rows), -view.mean.sign()
        squares, along = view.rows.norm(dim=1).double() ** 2, (view.rows @ against).double()
        coordinates = int(against.count_nonzero())

        def picked(size: float, copies: int) -> bool:
            distances = torch.zeros(count + copies, count + copies, dtype=torch.float64)
            distances[:count, :count] = view.squared_distances
            distances[count:, :count] = squares - 2 * size * along + size**2 * coordinates
            distances[:count, count:] = distances[count:, :count].T
            scores = krum_scores(distances, copies)
            # A tie counts: among three, a score is one distance, and so is always shared.
            return bool(scores[count] <= scores.min())

        tries = [view.attackers] if view.omniscient else range(1, count - 1)
        found = next((size for copies in tries for size in _SIZES if picked(size, copies)), None)
        size = found or _SIZES[-1]
        turn.details.update({"lambda": size, "picked_locally": float(found is not None)})
        return size * against
