"""One round's way from the updates to A: who is kept, why not, and what each stage saw."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..core.updates import Updates, Verdict
from .aggregators._order import column_median
from .base import Aggregate, Defense
from .context import Context
from .effect import Effect
from .staleness import Staleness

BoundStage = tuple[Defense, Context]


@dataclass
class RoundLedger:
    """Passes the rows through the stages, and keeps account by client id.

    Attributes:
        rows: What the next stage sees.
        arrived: The rows before any stage judged them.
        counted: The accepted clients' rows, scaled but never mixed.
        weights: The aggregator's weights of `rows`, if it gave any.
        skipped: Stages that a fallback replaced. Their later hooks do not run either.
        obeying: The clients that clip their own updates when nothing forces them to.
        effect: Where to note whether a defense changed anything. The default looks at nothing.
    """

    rows: Updates
    arrived: Updates = field(init=False)
    counted: Updates = field(init=False)
    weights: Tensor | None = None
    scores: dict[int, dict[str, float]] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)
    skipped: set[str] = field(default_factory=set)
    fallback: str | None = None
    judged: bool = False
    obeying: Collection[int] = ()
    staleness: Staleness | None = None
    effect: Effect = field(default_factory=lambda: Effect(acted=True))

    def __post_init__(self) -> None:
        self.arrived = self.counted = self.rows

    def exclude(self, clients: Collection[int], reason: str) -> None:
        keep = [client not in clients for client in self.rows.ids]
        if not all(keep):
            self.judged = self.effect.acted = True
            self._advance(self.rows.select(torch.tensor(keep)), reason)
            self.arrived = self.rows

    def run(self, stages: Sequence[BoundStage]) -> Tensor | None:
        """A, or None if the model is to stay as it is."""
        if not len(self.rows) and any(stage.poisson_sampling for stage, _ in stages):
            self.skipped |= {own.stage for stage, own in stages if not stage.poisson_sampling}
            return torch.zeros(self.rows.width, device=self.rows.device)
        if not len(self.rows):
            cause = "every update was a banned client's" if self.reasons else "no update arrived"
            self.fallback = f"{cause}, so the model is unchanged"
            return None
        hidden = any(stage.hides_rows for stage, _ in stages)
        for stage, context in stages:
            if stage.hides_rows:
                self._clip_in_clients(stage, context, stages)
                self._damp()
            given = self.rows
            self._advance(stage.prepare(given, context), f"{context.stage}: rejected")
            self.effect.see_rows(stage, given, self.rows)
            if stage.hides_rows:
                self.arrived = self.rows
            if not len(self.rows):
                return None
        for stage, context in stages:
            if hidden and stage.clips_only:
                continue
            if len(self.rows) < stage.min_updates:
                self._fall_back(stage, context)
                continue
            if (verdict := stage.screen(self.rows, context)) is not None:
                self._apply(verdict, context.stage)
                self.effect.acted |= stage.defends and not bool(verdict.keep.all())
            if stage.mixes:
                self._damp()
            if len(given := self.rows):
                self._advance(stage.transform(given, context), f"{context.stage}: rejected")
                self.effect.see_rows(stage, given, self.rows)
            if not len(self.rows):
                self._reject_all(f"{context.stage}: kept no row")
                return None
        self._damp()
        return self._aggregate(stages)

    def record(self, name: str, values: Mapping[int, float]) -> None:
        """Note a figure for each client. One that is not finite is left out, as JSON has none."""
        for client, value in values.items():
            if math.isfinite(value):
                self.scores.setdefault(client, {})[name] = float(value)

    def _damp(self) -> None:
        if self.staleness and self.staleness.applied is None:
            self.rows = self.counted = self.staleness.damp(self.rows)

    def _clip_in_clients(
        self, hider: Defense, context: Context, stages: Sequence[BoundStage]
    ) -> None:
        obeying = [hider.binds_attackers or client in self.obeying for client in self.rows.ids]
        bounds = []
        for stage, own in stages:
            if stage.clips_only:
                given, norms = self.rows, self.rows.norms
                shortened = stage.transform(given, own).norms / norms
                self.rows = given.scaled(shortened.where(torch.tensor(obeying) & (norms > 0), 1.0))
                self.effect.see_rows(stage, given, self.rows)
                bounds.append(own.notes["bound"])
        every_sum = any(stage.poisson_sampling for stage, _ in stages)
        context.memo.update(obeying=obeying, bound=min(bounds, default=None), every_sum=every_sum)

    def _aggregate(self, stages: Sequence[BoundStage]) -> Tensor | None:
        aggregator = next((pair for pair in stages if pair[0].overrides("aggregate")), None)
        if self.fallback:
            if aggregator:
                self.skipped.add(aggregator[1].stage)
            self.effect.acted |= len(self.rows) > 2
            return column_median(self.rows)
        if aggregator is None:
            return self.rows.mean()
        stage, context = aggregator
        result = stage.aggregate(self.rows, context)
        self.effect.see_aggregate(stage, self.rows, result.vector)
        self._weigh(result, context.stage)
        if result.vector is None:
            self._reject_all(f"{context.stage}: skipped the round")
        return result.vector

    def _weigh(self, result: Aggregate, label: str) -> None:
        if result.weights is None:
            return
        weights = result.weights.to("cpu", torch.float64)
        self.judged |= result.judges and self.rows.members is not None
        self.record(f"{label}.weight", self.rows.by_client(weights.tolist()))
        self.weights = weights[weights != 0]
        self._advance(self.rows.select(weights != 0), f"{label}: weight 0")

    def _apply(self, verdict: Verdict, label: str) -> None:
        if (members := self.rows.members) is not None:
            self.judged = True
            if verdict.scores is not None:
                self.record(label, self.rows.by_client(verdict.scores.tolist()))
            for name, values in verdict.details.items():
                self.record(f"{label}.{name}", self.rows.by_client(values.tolist()))
            for row, reason in verdict.reasons.items():
                if not verdict.keep[row]:
                    self.reasons |= dict.fromkeys(members[row], f"{label}: {reason}")
        self._advance(self.rows.select(verdict.keep), f"{label}: rejected")

    def _advance(self, rows: Updates, reason: str) -> None:
        self.rows = rows
        if rows.members is not None:
            for client in _clients(self.counted) - _clients(rows):
                self.reasons.setdefault(client, reason)
            self.counted = rows

    def _reject_all(self, reason: str) -> None:
        self._advance(self.counted.select(torch.zeros(len(self.counted), dtype=torch.bool)), reason)

    def _fall_back(self, stage: Defense, context: Context) -> None:
        self.skipped.add(context.stage)
        # A filter that flags nobody has still missed whoever attacked.
        self.judged |= stage.overrides("screen") and self.rows.members is not None
        self.fallback = self.fallback or (
            f"{context.stage} needs {stage.min_updates} updates and got {len(self.rows)}, "
            f"so the coordinate median was taken"
        )


def _clients(rows: Updates) -> set[int]:
    return {client for members in rows.members or () for client in members}
