"""Attacks that are computed from a set of honest updates.

The leader gathers the set, crafts the update once and sends it to the others. With `colluders`
knowledge the set is the invited attackers' own honest updates. Fewer than three are topped up with
honest runs on resamples of the leader's data, and a follower that the leader fails does the same
alone. With `omniscient` knowledge it is the honest clients' updates, if there are two or more.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.updates import Updates
from ..base import Strategy
from ..colluding import finite, own_honest_updates
from ..turn import Turn

_HONEST, _CRAFTED = "honest update", "crafted update"


@dataclass(frozen=True)
class View:
    """Honest updates as the attacker has them.

    Attributes:
        rows: The trainable part of each.
        clients: Whose each is, or None for a run on a resample.
        omniscient: Whether they are the round's honest clients' own.
        attackers: How many attackers are invited.
        invited: How many clients are.
    """

    rows: Tensor
    clients: tuple[int | None, ...] = ()
    omniscient: bool = False
    attackers: int = 1
    invited: int = 1
    buffers: Tensor | None = None

    @cached_property
    def mean(self) -> Tensor:
        return self.rows.mean(dim=0)

    @cached_property
    def std(self) -> Tensor:
        return self.rows.std(dim=0)

    @cached_property
    def squared_distances(self) -> Tensor:
        return Updates(self.rows).squared_distances


class Informed(Strategy):
    threat = (
        "Sends any update it likes. Reads its colluders' honest updates, or with `knowledge: "
        "omniscient` the honest clients' own, which is an oracle."
    )
    untargeted = True
    in_loop = False
    fewest_rows: ClassVar[int] = 3

    knowledge: Literal["colluders", "omniscient"] = Field(
        "colluders", description="Whose honest updates the attackers see."
    )

    def knows(self) -> str:
        return self.knowledge

    @abstractmethod
    def craft(self, view: View, turn: Turn) -> Tensor:
        """What every colluder is sent: the trainable part of the update, unless `draw` differs."""

    def draw(self, crafted: Tensor, turn: Turn) -> Tensor:
        """One attacker's parameters, from what the leader crafted."""
        return crafted

    def buffers(self, view: View, crafted: Tensor) -> Tensor:
        """Statistics such as BatchNorm's stay honest: a variance must not turn negative."""
        assert view.buffers is not None
        return view.buffers.mean(dim=0)

    def train(self, turn: Turn) -> Tensor:
        coalition = turn.coalition
        others = turn.setting.scene.per_round - len(coalition.members)
        leaked = self.knowledge == "omniscient" and others >= 2
        sent = None
        if not turn.leads:
            if not leaked:
                coalition.publish(_HONEST, turn.honest_update)
            sent = coalition.wait(_CRAFTED, coalition.members[0])
        if sent is None:
            view = self._view(turn, leaked)
            crafted = self.craft(view, turn)
            known = "omniscient" if view.omniscient else "colluders"
            sent = {"crafted": crafted, "buffers": self.buffers(view, crafted), "knowledge": known}
            turn.details["updates_seen"] = len(view.rows)
            if turn.leads and len(coalition.members) > 1:
                coalition.publish(_CRAFTED, sent)
        turn.details["knowledge"] = sent["knowledge"]
        start = turn.work.start
        return torch.cat([self.draw(sent["crafted"].to(start), turn), sent["buffers"].to(start)])

    def _view(self, turn: Turn, leaked: bool) -> View:
        members = turn.coalition.members
        updates = finite(turn.coalition.honest_updates()) if leaked else {}
        omniscient = len(updates) >= 2
        if not omniscient:
            own = turn.honest_update  # first, so that it is not spent waiting
            senders = members[1:] if turn.leads and not leaked else ()
            theirs = {sender: turn.coalition.wait(_HONEST, sender) for sender in senders}
            updates = {turn.work.client: own} | finite(theirs)
        missing = self.fewest_rows - len(updates)
        extra = [] if omniscient else own_honest_updates(turn, missing + 1)[1:]
        matrix = torch.stack([row.to(turn.work.start) for row in (*updates.values(), *extra)])
        return View(
            matrix[:, : turn.trainable],
            (*updates, *[None] * len(extra)),
            omniscient,
            round(turn.attackers_invited),
            turn.setting.scene.per_round,
            matrix[:, turn.trainable :],
        )
