"""What an active attacker is told with its task."""

from pydantic import BaseModel

from ...core.coalition import Coalition
from ...core.watch import Attempt, Watch
from ...federation.participant import Attacker, AttackPart


class AttackerNote(BaseModel):
    """Attributes:
    members: The attackers in this round.
    lasting: The digest of each piece of the coalition's lasting state.
    prepared_from: The round whose model its background work was done on, if it has any.
    busy_s: How long its device is still taken up by background work.
    cuts: In a replay, where its budget ran out.
    """

    members: tuple[int, ...]
    lasting: dict[str, str]
    history: list[Attempt]
    prepared_from: int | None = None
    busy_s: float = 0.0
    cuts: dict[str, int] | None = None

    def assign(self, attacker: Attacker, coalition: Coalition, watch: Watch) -> AttackPart:
        """Also gives the watch what it knows from earlier rounds, or from a replay's record."""
        watch.history = self.history
        if self.prepared_from is not None:
            watch.notes["prepared_from"] = self.prepared_from
        if self.cuts is not None:
            watch.recorded, watch.sleep = self.cuts, lambda seconds: None
        return AttackPart(attacker, coalition, self.prepared_from is not None, self.busy_s)
