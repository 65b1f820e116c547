"""FLORAL: keep the clients whose forecasts satisfy the property that the federation agrees on.

Nguyen et al., "Formal Logic-guided Robust Federated Learning against Poisoning Attacks", 2024.

The server runs every client's model on its own inputs and infers, for each, the tightest instance
of a temporal-logic template. FINCH clusters these, and the median of the clusters' means is the
global property. A client's score is the share of that property's checks that it passes. Its mean
score over the rounds is scaled to [0, 1] among this round's clients, and must reach gamma.
"""

import logging
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, field_validator, model_validator
from torch import Tensor

from ...core.errors import InputError
from ...core.packing import State
from ...core.search import Choice, Range
from ...core.updates import Updates, Verdict
from ..base import Defense
from ..context import Context, DefenseSetting
from ..registry import defense
from ..stl.consensus import Checks, Verifier, verifier_for
from ..stl.monitor import Monitor
from ..stl.rules import audit, parse_rule, verdicts
from ..stl.templates import TEMPLATES, Template
from ..stl.traces import Traces
from ..stl.tree import show
from ._explanations import forecast_view, property_view, violation
from ._forecasts import forecast

log = logging.getLogger(__name__)

FEWEST_FOR_A_MEDIAN = 6
"""FINCH's clusters hold at least two clients, and a median needs three clusters to outvote one."""


@defense("floral")
class Floral(Defense):
    gamma: float = Field(0.5, ge=0, le=1, description="The least trust with which a client stays.")
    template: Annotated[Template, TEMPLATES] | None = Field(
        default="range",
        validate_default=True,
        description="The shape of the inferred property, or null to use `rules` alone.",
    )
    score: Literal["share", "robustness"] = Field(
        "share", description="The share of checks passed, or minus their mean shortfall."
    )
    history: Literal["mean", "worst"] = Field(
        "mean", description="Judge by the mean score, or by the lower of that and this round's."
    )
    normalise: Literal["min_max", "max"] = Field(
        "min_max", description="Trust is the score's place in the round's range, or over its best."
    )
    midpoint: bool = Field(
        False, description="Test the model halfway between the global one and the client's."
    )
    rules: tuple[str, ...] = Field(
        (), description="Fixed formulas, in original units, that forecasts must also satisfy."
    )
    rule_share: float = Field(
        0.95, gt=0, le=1, description="The share of each rule's checks that a client must pass."
    )

    needs = ("forecaster", "model", "root")
    search_ranges = {
        "gamma": Range(0.1, 0.9),
        "history": Choice("mean", "worst"),
        "midpoint": Choice(False, True),
    }
    suspect_score = "low"
    revision = 2
    knows_bases = True
    assumes = (
        "Six or more clients in a round, most of the clusters honest, and attacks that show in "
        "forecasts. With `min_max` it rejects someone whenever scores differ."
    )
    cost = "K passes over the server's samples."
    differs = (
        "The paper has clients infer and report their property; here the server does it, so that "
        "nobody can lie. The paper leaves open the metric, FINCH's level and the normalisation: "
        "they are Euclidean, the finest and min-max. The kept updates count equally unless "
        "`fedavg_weighted` follows."
    )

    @field_validator("rules", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _can_judge(self) -> Self:
        for rule in self.rules:
            parse_rule(rule)
        if self.template is None and not self.rules:
            raise ValueError("with no template and no rules it checks nothing. Give one of them.")
        if self.score == "robustness" and self.normalise == "max":
            raise ValueError(
                "robustness scores are never positive, so they cannot be divided by the best. "
                "Use normalise: min_max."
            )
        return self

    def check(self, setting: DefenseSetting) -> list[str]:
        traces, truth = _true_traces(setting)
        warnings = []
        if self.template is not None and setting.invited < FEWEST_FOR_A_MEDIAN:
            warnings.append(_too_few(setting.invited))
        try:
            if self.template is not None:
                self.template.structure(traces.signals(truth))
            for text in self.rules:
                found = audit(parse_rule(text), [traces.signals(truth)])
                warnings += found.warnings
                if found.share < self.rule_share:
                    warnings.append(
                        f"the server's true data passes only {found.share:.1%} of the checks of "
                        f"{text:.120}, and rule_share is {self.rule_share:g}. A perfect forecaster "
                        "would be rejected."
                    )
        except InputError as error:
            raise InputError(f"floral: {error}") from None
        return [f"floral: {warning}" for warning in warnings]

    def screen(self, updates: Updates, context: Context) -> Verdict:
        traces, truth = _true_traces(context.setting)
        forecasts = traces.values(forecast(updates, context, 0.5 if self.midpoint else 1.0))
        finite = forecasts.isfinite().flatten(1).all(dim=1)
        forecasts = forecasts.where(finite[:, None, None, None], 0.0)
        finite = finite.cpu()
        reasons = dict.fromkeys(_rows(~finite), "its forecasts are not finite")
        details = self._apply_rules(traces, forecasts, reasons)
        voters = torch.tensor([row not in reasons for row in range(len(updates))])
        view: State = {
            "round": context.round,
            "clients": list(updates.ids),
            "mixed": updates.is_mixed,
        }

        verdict = Verdict(voters, None, details, reasons)
        if self.template is not None:
            verifier = self._verifier(self.template, traces, truth, context.state)
            scores = torch.zeros(len(updates), dtype=torch.float64)
            if voters.any():
                thresholds, clusters = verifier.agree(verifier.infer(forecasts[voters]))
                checks = verifier.check(forecasts, thresholds)
                scores = self._scores(checks, verifier, finite)
                view |= property_view(verifier, thresholds)
                context.notes["clusters"] = int(clusters.max()) + 1
                if len(clusters) < FEWEST_FOR_A_MEDIAN:
                    _warn_of_few(len(clusters), context)
            # With no voter there is no property, and so no score to remember.
            standing = self._standing(scores, updates, context.state) if voters.any() else scores
            trust = self._trust(standing)
            keep = voters & (trust >= self.gamma)
            for row in _rows(voters & ~keep):
                reasons[row] = (
                    f"trust {trust[row]:.3f} is under {self.gamma:g}; "
                    f"{violation(verifier, checks, row, thresholds)}"
                )
            verdict = Verdict(
                keep, scores, details | {"history": standing, "trust": trust}, reasons
            )

        context.state["view"] = view | forecast_view(traces, forecasts, truth, finite, verdict)
        return verdict

    def _apply_rules(
        self, traces: Traces, forecasts: Tensor, reasons: dict[int, str]
    ) -> dict[str, Tensor]:
        """Each rule's share of checks passed. Whoever falls short is added to `reasons`."""
        shares = {}
        unreadable = list(reasons)
        for number, text in enumerate(self.rules, 1):
            passed = verdicts(parse_rule(text), Monitor(traces.signals(forecasts))).cpu()
            passed[unreadable] = False
            shares[f"rule{number}"] = share = passed.flatten(1).double().mean(dim=1)
            for row in _rows(share < self.rule_share):
                worst = traces.labels[int(passed[row].sum(dim=1).argmin())]
                reasons.setdefault(
                    row,
                    f"it passed {share[row]:.1%} of the checks of rule {number}, and fewest at "
                    f"{worst}: {text:.200}",
                )
        return shares

    def _verifier(
        self, template: Template, traces: Traces, truth: Tensor, state: State
    ) -> Verifier:
        # Found once: mining is slow, and every client's thresholds must line up.
        if "conjuncts" not in state:
            state["conjuncts"] = [show(part) for part in template.structure(traces.signals(truth))]
        return _verifier(template, tuple(state["conjuncts"]), traces)

    def _scores(self, checks: Checks, verifier: Verifier, finite: Tensor) -> Tensor:
        if self.score == "share":
            passed = checks.passed.flatten(1)
            return (passed.sum(dim=1).cpu().double() / passed.shape[1]).where(finite, 0.0)
        # Only shortfalls count, or a one-sided bound would reward an absurd forecast.
        scores = (checks.margins.clamp(max=0) / verifier.check_units).flatten(1).mean(dim=1).cpu()
        return scores.where(finite, scores[finite].min())

    def _standing(self, scores: Tensor, updates: Updates, state: State) -> Tensor:
        """Add the scores to each client's running mean, and return what it is judged by."""
        if updates.is_mixed:  # such rows belong to no client
            return scores
        history = dict(state.get("history", {}))
        for client, score in zip(updates.ids, scores.tolist(), strict=True):
            count, mean = history.get(client, (0, 0.0))
            history[client] = [count + 1, mean + (score - mean) / (count + 1)]
        state["history"] = history
        means = scores.new_tensor([history[client][1] for client in updates.ids])
        return means if self.history == "mean" else means.minimum(scores)

    def _trust(self, standing: Tensor) -> Tensor:
        low = standing.min() if self.normalise == "min_max" else 0.0
        spread = standing.max() - low
        return (standing - low) / spread if spread > 0 else torch.ones_like(standing)


def _true_traces(setting: DefenseSetting) -> tuple[Traces, Tensor]:
    assert setting.task and setting.root
    traces = Traces.of(setting.task.info, setting.root)
    return traces, traces.values(setting.root.targets)


@lru_cache(maxsize=4)
def _verifier(template: Template, conjuncts: tuple[str, ...], traces: Traces) -> Verifier:
    from ..stl.parser import parse_tree

    return verifier_for(template, [parse_tree(text) for text in conjuncts], traces)


def _warn_of_few(count: int, context: Context) -> None:
    context.notes["warning"] = warning = f"floral: {_too_few(count)}"
    if context.setting.invited >= FEWEST_FOR_A_MEDIAN:  # or else start-up has said so
        log.warning("round %d: %s", context.round, warning)


def _rows(mask: Tensor) -> list[int]:
    return mask.nonzero()[:, 0].tolist()


def _too_few(count: int) -> str:
    return (
        f"a round of {count} has under {FEWEST_FOR_A_MEDIAN} clients, so it forms at most two "
        "clusters, and one outlier can move the global property."
    )
