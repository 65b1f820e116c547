from pydantic import Field

from fedsiege.plugins import Defense, Verdict, defense


@defense("norm_gate")
class NormGate(Defense):
    """Drop updates that are much longer than the round's median."""

    factor: float = Field(1.5, ge=1, description="Longest update kept, in median norms.")

    min_updates = 3

    def screen(self, updates, context):
        norms = updates.norms
        return Verdict(keep=norms <= self.factor * norms.median(), scores=norms)
