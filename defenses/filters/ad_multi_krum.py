"""Multi-Krum as a detector: keep the half of the updates that lie closest together.

Blanchard et al., NeurIPS 2017, as the BackFed benchmark uses it.

With f = K - floor(K / 2), each update is scored by its summed squared distance to the K - f - 2
nearest others, and f are flagged. With `oracle`, f is the round's true number of attackers, which
no real server knows, and the results are labelled so.
"""

from typing import Any

from pydantic import Field

from ...core.errors import InputError
from ...core.updates import Updates, Verdict
from .._products import ByDistances
from ..context import Context
from ..registry import defense
from .krum import krum_scores


@defense("ad_multi_krum")
class AdMultiKrum(ByDistances):
    oracle: bool = Field(False, description="Flag as many updates as there are attackers.")

    min_updates = 3
    revision = 2
    assumes = "At least half of the updates are honest, and they lie close together."
    cost = "The Gram matrix: K^2 D."
    differs = (
        "BackFed's paper describes keeping half, which is the default here. Its code defaults to "
        "the oracle, and only the oracle can reach the TPR and TNR of 100% in its tables."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"oracle": True}

    @property
    def is_oracle(self) -> bool:
        return self.oracle

    def bears(self, count: int) -> int:
        return 0 if self.oracle else max(0, count // 2 - 2)

    def most_rows(self, count: int) -> int:
        return count if self.oracle else count // 2

    def screen(self, updates: Updates, context: Context) -> Verdict:
        count = len(updates)
        if not self.oracle:
            kept = count // 2
        elif context.true_attackers is None:
            raise InputError(
                "ad_multi_krum: oracle=true needs the true number of attackers, and none was "
                "given. Pass it with the updates, or set oracle=false."
            )
        else:
            kept = max(0, count - context.true_attackers)
        neighbours = max(1, kept - 2)
        context.notes.update(f=count - kept, neighbours=neighbours, kept=kept)
        distances = self.squared_distances(updates, context)
        return Verdict.keep_lowest(krum_scores(distances, neighbours), kept)
