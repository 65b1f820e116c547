"""Krum: keep the one update that lies closest to its neighbours.

Blanchard et al., NeurIPS 2017.

Of K updates, at most f are assumed hostile. Each is scored by its summed squared distance to the
K - f - 2 nearest others, and the lowest wins. Here f is the operator's guess, lowered to K - 3 in
a round with few updates. A defense never learns who really attacks.
"""

from typing import Any

from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.updates import Updates, Verdict
from .._products import ByDistances
from ..base import minority
from ..context import Context, DefenseSetting
from ..registry import defense


@defense("krum")
class Krum(ByDistances):
    f: int = Field(2, ge=0, le=1_000_000, description="Hostile updates assumed per round.")
    neighbours: int | None = Field(
        None, ge=1, le=1_000_000, description="Distances in a score; K - f - 2 if unset."
    )

    robust_rule = True
    min_updates = 3
    search_ranges = {"f": Range(1, 4)}
    revision = 2
    assumes = "K >= 2f + 3, and honest updates lie close together."
    cost = "The Gram matrix: K^2 D."
    differs = (
        "ByzFL counts K - f - 1 neighbours, and often picks another winner; `neighbours` gives "
        "that variant. BackFed always runs Krum with f = 0, and includes buffers in distances."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"f": 0}

    def bears(self, count: int) -> int:
        """Colluders must not be all of each other's neighbours, nor an honest row's."""
        neighbours = self.neighbours or count - self.f - 2
        spare = count - max(self.most_rows(count), neighbours + 1)
        return max(0, min(self.f, minority(count), neighbours, spare))

    def check(self, setting: DefenseSetting) -> list[str]:
        return super().check(setting) + guarantee_warnings(
            self.name, self.f, 2 * self.f + 3, setting
        )

    def most_rows(self, count: int) -> int:
        return 1

    def screen(self, updates: Updates, context: Context) -> Verdict:
        count = len(updates)
        f = min(self.f, count - 3)
        neighbours = min(self.neighbours or count - f - 2, count - 1)
        kept = self.most_rows(count)
        context.notes.update(
            f=f, neighbours=neighbours, kept=kept, guarantee=count >= 2 * self.f + 3
        )
        distances = self.squared_distances(updates, context)
        return Verdict.keep_lowest(krum_scores(distances, neighbours), kept)


def krum_scores(squared_distances: Tensor, neighbours: int) -> Tensor:
    """Sum each row's distances to its nearest others: (K, K) -> (K,)."""
    nearest = squared_distances.sort(dim=1).values
    return nearest[:, 1 : neighbours + 1].sum(dim=1)  # column 0 is the row itself


def guarantee_warnings(name: str, f: int, needed: int, setting: DefenseSetting) -> list[str]:
    if setting.invited >= needed:
        return []
    limit = f"a round has at most {setting.invited}"
    return [f"{name}: its guarantee for f={f} needs {needed} updates, and {limit}."]
