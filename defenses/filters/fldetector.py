"""FLDetector: ban the clients whose updates cannot be predicted from their last ones.

Zhang et al., KDD 2022.

An honest update changes with the model as a gradient does. So the server predicts each one from
that client's last update and an L-BFGS estimate of the Hessian. The errors are divided by the
round's mean error, and a client's score is the mean of its last `window` values. A first-time
client has none. A client with more data takes more steps and so errs by more: the scores are
divided by the power of the sample count, from 0 to 1, that best explains them.

After `window` scored rounds, the gap statistic asks whether the scores of all the clients form
more than one cluster. If so, 2-means splits them, and the higher group is never invited again,
whether or not it took part in this round. The model returns to where monitoring began, and
monitoring ends.
"""

import math
import statistics
from typing import Annotated

import psutil
import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import InputError
from ...core.options import Neutral
from ...core.search import Range
from ...core.updates import Updates, Verdict
from ..base import Defense
from ..context import Context, DefenseSetting
from ..registry import defense
from . import _clusters
from ._lbfgs import hessian_products

_BLOCK_VALUES = 1 << 18
_CLIENTS_IN_A_TREND = 500
_LARGEST_SIZE = 10  # in median sizes. A larger claim excuses no more


@defense("fldetector")
class FlDetector(Defense):
    window: int = Field(
        10, ge=1, le=10_000, description="Rounds of history, and errors in a score."
    )
    start: int = Field(1, ge=1, le=10**9, description="First round that is monitored.")
    rollback: bool = Field(True, description="After a ban, return to where monitoring began.")
    gap_samples: int = Field(10, ge=1, le=1000, description="Uniform samples in the gap statistic.")
    repeat: Annotated[bool, Neutral(True)] = Field(
        False, description="After a ban, monitor again from an empty history."
    )
    allow_for_size: Annotated[bool, Neutral(False)] = Field(
        True, description="Take the trend with the clients' sample counts out of the scores."
    )

    tracks_clients = True
    search_ranges = {"window": Range(3, 20)}
    revision = 2
    assumes = "Honest updates are consistent from round to round, and hostile ones are not."
    cost = (
        "About window * (window + K) * D operations. It holds 2 * window rows on the device, and "
        "up to two rows for every client on the CPU."
    )
    differs = (
        "The paper has every client in every round, and its code scores from round 50. Here each "
        "client is predicted from the model that it last trained on, and errors are divided by "
        "their mean, not their sum, so that sampling works. Its shards are alike in size, so it "
        "needs no allowance for that. BackFed pairs old and new updates by "
        "position, and so compares different clients."
    )

    def check(self, setting: DefenseSetting) -> list[str]:
        _clusters.preload()
        _check_memory(setting)
        earliest = self.start + 1 + self.window
        if setting.invited < 2 or setting.population < 4:
            return ["fldetector needs 2 clients in a round and 4 in all, so it will ban nobody."]
        if setting.rounds is not None and setting.rounds < earliest:
            warning = (
                f"fldetector can ban nobody before round {earliest}, and the run ends with round "
                f"{setting.rounds}."
            )
            return [warning]
        return []

    def before_broadcast(self, context: Context) -> Tensor:
        # Revision 1 left a rollback waiting if the ban left no update.
        return self.after_step(context.vector, context)

    def screen(self, updates: Updates, context: Context) -> Verdict:
        state = context.state
        if context.round < self.start or state.get("ended"):
            return Verdict(torch.ones(len(updates), dtype=torch.bool))
        if self.rollback and "origin" not in state:
            state["origin"] = context.vector.to("cpu", copy=True)
        history = state.setdefault(
            "history",
            {"steps": [], "changes": [], "updates": {}, "models": {}, "errors": {}, "rounds": 0},
        )
        errors = self._errors(updates, context)
        for client, error in errors.items():
            history["errors"][client] = [*history["errors"].get(client, []), error][-self.window :]
        history["rounds"] += bool(errors)
        scores = {client: statistics.fmean(past) for client, past in history["errors"].items()}
        if self.allow_for_size:
            sizes = dict(zip(updates.ids, updates.num_examples.tolist(), strict=True))
            history["sizes"] = history.get("sizes", {}) | sizes
            scores = without_trend(scores, history["sizes"])
        banned = self._outliers(scores, context) if history["rounds"] >= self.window else []
        context.notes.update(scored_rounds=history["rounds"], banned=banned)
        if banned:
            context.bans.update(banned)
            del state["history"]
            state.update(roll_back=self.rollback, ended=not self.repeat)
        else:
            _remember(updates, context)

        def by_row(values: dict[int, float]) -> Tensor:
            found = [values.get(client, torch.nan) for client in updates.ids]
            return torch.tensor(found, dtype=torch.float64)

        keep = torch.tensor([client not in banned for client in updates.ids])
        reasons = dict.fromkeys(range(len(updates)), "banned")
        return Verdict(keep, by_row(scores), {"error": by_row(errors)}, reasons)

    def adjust(self, step: Tensor, counted: Updates, context: Context) -> Tensor:
        if (history := context.state.get("history")) is None:
            return step
        if "last" in history:
            model, aggregate = (vector.to(step.device) for vector in history["last"])
            if (moved := context.parameters - model).any():
                history["steps"] = [*history["steps"], moved][-self.window :]
                history["changes"] = [*history["changes"], step - aggregate][-self.window :]
        history["last"] = [context.parameters.clone(), step.clone()]
        return step

    def after_step(self, vector: Tensor, context: Context) -> Tensor:
        if not context.state.pop("roll_back", False):
            return vector
        context.notes["rolled_back"] = True
        origin: Tensor = context.state["origin"]
        return origin.to(vector.device, copy=True)

    def without_step(self, vector: Tensor, context: Context) -> Tensor:
        return self.after_step(vector, context)

    def _errors(self, updates: Updates, context: Context) -> dict[int, float]:
        """The returning clients' prediction errors, over their mean."""
        history, device = context.state["history"], updates.device
        known = updates.select(torch.tensor([id in history["updates"] for id in updates.ids]))
        if len(known) < 2 or not history["steps"]:
            return {}
        rounds, previous = zip(*(history["updates"][client] for client in known.ids), strict=True)
        # Clients last seen in the same round share one product.
        distinct, which = torch.tensor(rounds).unique(return_inverse=True)
        models, which = [history["models"][round] for round in distinct.tolist()], which.to(device)
        for key in ("steps", "changes"):
            history[key] = [vector.to(device) for vector in history[key]]

        def moves(span: slice) -> Tensor:
            return context.parameters[span] - torch.stack([w[span] for w in models]).to(device)

        width = max(1, _BLOCK_VALUES // (len(known) + 2 * len(history["steps"])))
        width *= 1 if device.type == "cpu" else 64
        spans = [slice(left, left + width) for left in range(0, known.width, width)]
        squares = torch.zeros(len(known), dtype=torch.float64, device=device)
        products = hessian_products(history["steps"], history["changes"], moves, spans)
        for span, product in zip(spans, products, strict=True):
            predicted = product[which].add_(torch.stack([row[span] for row in previous]).to(device))
            squares += predicted.sub_(known.columns(span)).square_().sum(dim=1)
        norms = squares.sqrt().cpu()
        return dict(zip(known.ids, (norms / norms.mean()).nan_to_num(1).tolist(), strict=True))

    def _outliers(self, scores: dict[int, float], context: Context) -> list[int]:
        clients = sorted(scores)
        if len(clients) < 4:
            return []
        points = torch.tensor([[scores[client]] for client in clients], dtype=torch.float64)
        seed = context.seed("clusters")
        # Only "more than one" matters, so the statistic need not look beyond two.
        if _clusters.gap_statistic(points, 2, self.gap_samples, seed) == 1:
            return []
        labels = _clusters.kmeans(points, 2, seed)
        higher = (labels == labels[points.argmax()]).tolist()
        return [client for client, flagged in zip(clients, higher, strict=True) if flagged]


def without_trend(scores: dict[int, float], sizes: dict[int, float]) -> dict[int, float]:
    """Each score over its client's size, in median sizes, to a power from 0 to 1.

    The power is the repeated median of the slopes between clients, on logarithmic scales, so a
    minority cannot set it.
    """
    if not scores:
        return scores
    values = torch.tensor(list(scores.values()), dtype=torch.float64)
    x = values.new_tensor([sizes.get(client, 1.0) for client in scores]).clamp(min=1).log()
    x = (x - x.median()).clamp(max=math.log(_LARGEST_SIZE))
    some = slice(None, None, -(-len(x) // _CLIENTS_IN_A_TREND))
    run, rise = (each[some, None] - each[some] for each in (x, values.clamp(min=1e-12).log()))
    slopes = (rise / run).where(run != 0, torch.nan)
    power = slopes.nanmedian(dim=1).values.nanmedian().nan_to_num(0).clamp(0, 1)
    return dict(zip(scores, (values / (power * x).exp()).tolist(), strict=True))


def _check_memory(setting: DefenseSetting) -> None:
    """Refuse a history that cannot fit even at its least: one update for each client seen."""
    seen = min(setting.population, setting.invited * (setting.rounds or setting.population))
    needed, held = 4 * setting.layout.trainable * seen, psutil.virtual_memory().total
    if needed > held:
        raise InputError(
            f"fldetector keeps the last update of each of {seen:,} clients, which takes "
            f"{needed / 1e9:,.0f} GB, and this machine has {held / 1e9:,.0f} GB. "
            f"Lower clients.population, or choose a smaller model."
        )


def _remember(updates: Updates, context: Context) -> None:
    """Keep each client's update, and only those past models that some update still refers to."""
    history = context.state["history"]
    for row, client in enumerate(updates.ids):
        history["updates"][client] = [context.round, updates.row(row).cpu()]
    history["models"][context.round] = context.parameters.to("cpu", copy=True)
    needed = {round for round, _ in history["updates"].values()}
    history["models"] = {round: w for round, w in history["models"].items() if round in needed}
