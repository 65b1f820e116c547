"""Multi-Krum: keep the updates that lie closest to their neighbours.

Blanchard et al., NeurIPS 2017.

Updates are scored as by `krum`, and the m lowest stay.
"""

from typing import Any

from pydantic import Field

from .._backfed import by_dataset
from ..registry import defense
from .krum import Krum


@defense("multi_krum")
class MultiKrum(Krum):
    m: int | None = Field(None, ge=1, le=1_000_000, description="Updates kept; K - f - 2 if unset.")

    differs = (
        "ByzFL counts K - f - 1 neighbours and keeps K - f; `neighbours` and `m` give that "
        "variant. BackFed includes buffers in distances. Its paper states f = 6 for FEMNIST, "
        "which `compat: backfed` follows, while its configuration leaves f = 0."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return by_dataset(dataset, "f", 2, 6, 4)

    def most_rows(self, count: int) -> int:
        return min(self.m or max(1, count - self.f - 2), count)
