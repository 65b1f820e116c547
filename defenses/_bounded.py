"""A cap on the norm, for methods that as published let an update of any length through."""

import math
from typing import Annotated

from pydantic import Field

from ..core.options import Neutral
from ..core.updates import Updates
from ._sizes import Bound, length
from .base import Defense, minority


class Bounded(Defense):
    """It judges the updates as they are, and then clips those that count to `limit`."""

    bound: Annotated[Bound | None, Neutral(None)] = Field(
        "3x",
        description="Largest norm with which an update counts. With null, as published and under "
        "`compat: backfed`, attackers that pass can move the model by any amount.",
    )

    def bears(self, count: int) -> int:
        return 0 if self.bound is None else minority(count)

    def limit(self, updates: Updates) -> float:
        """Give it the rows before any is rejected, since most of those kept may be hostile."""
        return math.inf if self.bound is None else length(self.bound, updates)
