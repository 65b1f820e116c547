"""The values that an audit may try for a method's option."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, whole ones if both ends are `int`.

    Attributes:
        log: Draw evenly on a logarithmic scale.
        relative: The numbers are multiples of the honest norm, which a config writes as `1.5x`.
    """

    low: float
    high: float
    log: bool = False
    relative: bool = False


class Choice:
    """One of these values, each as a config would give it."""

    def __init__(self, *values: Any) -> None:
        self.values = values
