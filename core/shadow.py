"""How attackers that know the defense try it out. They never reach the server's own copy."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from .packing import State
from .work import Work


@dataclass(frozen=True)
class Judgement:
    """What the shadow made of some updates.

    Attributes:
        kept: The clients whose updates counted. A rule without a verdict keeps all.
        aggregate: A, the change of the parameters before the server's rate.
        state: What the defense would remember of the round. Empty if it has no memory.
    """

    kept: frozenset[int]
    aggregate: Tensor
    state: State


class ShadowRound(Protocol):
    """One round of the shadow, which can be closed in any number of ways."""

    @property
    def start(self) -> Tensor:
        """The model that it broadcasts: the work's own, unless the defense marks its broadcasts."""

    def judge(self, updates: Mapping[int, Tensor], hostile: Collection[int]) -> Judgement:
        """Run the defense on whole updates by client id. No call affects another.

        Each call is on the attacker's clock, and raises `Cancelled` once the round has closed.
        """


class Shadow(Protocol):
    """A private copy of the configured defense, with its own seed, state and root data."""

    def open(self, work: Work, state: State) -> ShadowRound:
        """Begin the work's round, from the state of an earlier judgement or from an empty one."""
