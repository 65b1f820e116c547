"""Runs a pipeline of defenses, round by round, on flat vectors."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor

from ..core.columns import empty
from ..core.errors import InputError
from ..core.factors import averaging_error
from ..core.finite import is_finite
from ..core.packing import State
from ..core.task import Predictor
from ..core.updates import Updates
from . import startup
from .base import SERVER_HOOKS, Defense
from .breakdown import hostile_borne, median_of_buffers
from .context import BlindContext, Context, DefenseSetting
from .effect import Effect
from .ledger import BoundStage, RoundLedger
from .privacy._pairing import obstacle_to_epsilon
from .staleness import Staleness

Buffers = Literal["auto", "median", "mean"]

_ROW_HOOKS = ("prepare", "screen", "transform", "aggregate", "after_step")


@dataclass(frozen=True)
class Step:
    """What a round came to. Clients are named by id, and stages by label.

    Attributes:
        vector: The new model's whole vector, on the setting's device.
        scores: A filter's score under its label, and other figures under `label.name`.
        reasons: For each client that was not kept.
        fallback: Why the rule could not run, and what was done instead.
        judged: Whether any stage decided on single clients, so that detection rates apply.
        discarded: The result was not finite. The broadcast model stands, and the stages
            remember nothing of the round.
        acted: Whether a defense made the weights' step differ from what averaging gives. One
            that works in the clients always does. None if no stage defends.
        guaranteed: Whether every stage that states a guarantee ran within it. None if none does.
        skipped: Updates arrived, and the pipeline took no step.
        banned: The clients banned in this round.
        rolled_back: The model went back to an earlier one.
        failed: The round missed its quorum, so no stage saw it.
        privacy: Under a private stage, `epsilon` so far, `delta`, and the `reason` if it is void.
        averaging_error: Where adapters train both factors, that of the accepted rows.
    """

    vector: Tensor
    kept: dict[int, bool]
    scores: dict[int, dict[str, float]]
    reasons: dict[int, str]
    fallback: str | None
    notes: dict[str, dict[str, Any]]
    judged: bool
    discarded: bool
    acted: bool | None = None
    guaranteed: bool | None = None
    skipped: bool = False
    banned: tuple[int, ...] = ()
    rolled_back: bool = False
    failed: bool = False
    privacy: dict[str, Any] | None = None
    averaging_error: float | None = None

    def record(self) -> dict[str, Any]:
        """The defense's part of the round's row in `rounds.jsonl`."""
        return {
            "judged": self.judged,
            "fallback": self.fallback,
            "discarded": self.discarded,
            "acted": self.acted,
            "guaranteed": self.guaranteed,
            "skipped": self.skipped,
            "banned": list(self.banned),
            "rolled_back": self.rolled_back,
            **({"failed": True} if self.failed else {}),
            "privacy": self.privacy,
            "notes": self.notes,
            **({} if self.averaging_error is None else {"averaging_error": self.averaging_error}),
        }


class DefensePipeline:
    """A pipeline and its memory. Call `broadcast` and then `step` in each round.

    Attributes:
        buffers: How the kept rows' buffer changes are combined, `median` or `mean`.
        oracles: The stages that are told the true number of attackers.
        client_stages: The stages that honest clients take part in.
        min_updates: The fewest updates with which no fallback is certain.
        strictest: The stage that needs them.
    """

    def __init__(
        self,
        stages: Sequence[Defense],
        setting: DefenseSetting,
        buffers: Buffers = "auto",
        obeys: Callable[[int, int], bool] = lambda round, client: False,
    ) -> None:
        """`obeys` says who clips in a round where a secure sum takes that on trust."""
        if buffers not in ("auto", "median", "mean"):
            raise InputError(f"buffers is auto, median or mean, found {buffers!r:.80}.")
        self.stages = dict(zip(startup.labels(stages), stages, strict=True))
        self.setting = setting
        self.warnings = startup.check(stages, setting)
        self.min_updates, self.strictest = startup.fewest_updates(stages)
        self.oracles = [stage.name for stage in stages if stage.is_oracle]
        self.client_stages = [stage for stage in stages if stage.overrides("client_hook")]
        self._defended = any(s.defends and any(map(s.overrides, _ROW_HOOKS)) for s in stages)
        self.buffers = ("median" if self._defended else "mean") if buffers == "auto" else buffers
        self._states: dict[str, State] = {label: {} for label in self.stages}
        self._bans: dict[str, set[int]] = {label: set() for label in self.stages}
        self._round, self._obeys = 0, obeys
        self._not_private = obstacle_to_epsilon(stages) or setting.not_private
        self._effect, self._probing = Effect(), set[str]()
        self._open: tuple[Tensor, list[BoundStage]] | None = None
        self._unopened: tuple[Tensor, State] | None = None

    @property
    def banned(self) -> set[int]:
        """The clients that must never be invited again."""
        return {client for clients in self._bans.values() for client in clients}

    def bears(self, count: int) -> int:
        """How many hostile updates among `count` its stages claim to bear."""
        return hostile_borne(list(self.stages.values()), count)

    def broadcast(self, round: int, vector: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Open a round. Returns the whole vector to send, and the extras that go with it."""
        self._round = round
        vector = vector.to(self.setting.device)
        self._unopened = vector, self.state()
        stages = self._with_contexts(vector)
        self._effect, self._probing = Effect(any(map(_acts_elsewhere, self.stages.values()))), set()
        for stage, context in stages:
            context.vector = vector
            vector = stage.before_broadcast(context)
            if vector is context.vector or torch.equal(vector, context.vector):
                continue
            # A filter changes the model to probe the clients, and acts through its verdict.
            if stage.overrides("screen"):
                self._probing.add(context.stage)
            else:
                self._effect.acted |= stage.defends
        extras: dict[str, Tensor] = {}
        for stage, context in stages:
            context.vector = vector
            extras |= stage.extras(context)
        self._open = vector, stages
        return vector, extras

    def waits_for_more(self, clients: Sequence[int]) -> bool:
        """Whether a stage would not have the open round close on these clients' updates."""
        assert self._open
        stages = _blinded([pair for pair in self._open[1] if pair[0].overrides("waits_for_more")])
        return any(stage.waits_for_more(clients, context) for stage, context in stages)

    def step(
        self,
        updates: Updates,
        true_attackers: int | None = None,
        staleness: Staleness | None = None,
    ) -> Step:
        """Close the round last broadcast."""
        if self._open is None:
            raise RuntimeError("each step needs a broadcast before it")
        (start, stages), self._open, self._unopened = self._open, None, None
        before, banned_before = self.state(), self.banned
        for stage, context in stages:
            context.true_attackers = true_attackers if stage.is_oracle else None
            context.staleness = staleness
        stages = _blinded(stages) if staleness else stages

        obeying = {client for client in updates.ids if self._obeys(self._round, client)}
        ledger = RoundLedger(updates, obeying=obeying, staleness=staleness, effect=self._effect)
        for label, clients in self._bans.items():
            ledger.exclude(clients, f"{label}: banned in an earlier round")
        change = ledger.run(stages)
        vector = start if change is None else self._move(start, change, ledger, stages)
        if discarded := vector is None:
            self.restore(before)
        else:
            for _, context in stages:
                self._bans[context.stage].update(context.bans)
        if vector is None or change is None:
            vector = start
            for stage, context in stages:
                context.state = self._states[context.stage]
                vector = stage.without_step(vector, context)

        for _, context in stages:
            for name, values in context.scores.items():
                ledger.record(f"{context.stage}.{name}", values)
        notes = [context.notes for _, context in stages]
        guarantees = [bool(note["guarantee"]) for note in notes if "guarantee" in note]
        guarantees += [False] * bool(ledger.fallback and ledger.skipped)
        rolled_back = any(note.get("rolled_back") for note in notes)
        banned = tuple(sorted(self.banned - banned_before))
        defends = any(stage.defends for stage in self.stages.values())
        layout = self.setting.layout
        return Step(
            vector=vector,
            kept={client: client not in ledger.reasons for client in updates.ids},
            scores={client: ledger.scores.get(client, {}) for client in updates.ids},
            reasons=dict(sorted(ledger.reasons.items())),
            fallback=ledger.fallback,
            notes={context.stage: _plain(context.notes) for _, context in stages if context.notes},
            judged=ledger.judged,
            discarded=discarded,
            acted=(self._effect.acted or rolled_back or bool(banned)) if defends else None,
            guaranteed=all(guarantees) if guarantees else None,
            skipped=change is None and len(updates) > 0,
            banned=banned,
            rolled_back=rolled_back,
            privacy=_privacy(stages),
            averaging_error=averaging_error(layout, start, ledger.counted)
            if layout.factors and len(ledger.counted)
            else None,
        )

    def abandon(self) -> Step:
        """Close the round last broadcast as if it had never opened."""
        if self._open is None or self._unopened is None:
            raise RuntimeError("each step needs a broadcast before it")
        (vector, before), privacy = self._unopened, _privacy(self._open[1])
        self._open = self._unopened = None
        self.restore(before)
        acted = False if any(stage.defends for stage in self.stages.values()) else None
        return Step(vector, {}, {}, {}, None, {}, False, False, acted, failed=True, privacy=privacy)

    def predictor(self, vector: Tensor, round: int | None = None) -> Predictor | None:
        """How a model is evaluated after a round, by default the latest, if not plainly."""
        self._round = self._round if round is None else round
        vector = vector.to(self.setting.device)
        for stage, context in reversed(self._with_contexts(vector)):
            if (predict := stage.predictor(vector, context)) is not None:
                return predict
        return None

    def state(self) -> State:
        """Each stage's memory and bans, by label. It shares its tensors with the stages."""
        return {
            label: {"memory": _outline_copy(memory), "banned": sorted(self._bans[label])}
            for label, memory in self._states.items()
        }

    def restore(self, state: State) -> None:
        """Take up a saved state. A stage that it does not name starts afresh."""
        for label in self.stages:
            saved = state.get(label, {"memory": {}, "banned": []})
            self._states[label] = _outline_copy(saved["memory"])
            self._bans[label] = set(saved["banned"])

    def _with_contexts(self, vector: Tensor) -> list[BoundStage]:
        context = partial(
            Context,
            self.setting,
            vector,
            self._round,
            defended=self._defended,
            not_private=self._not_private,
        )
        return [
            (stage, context(stage=label, state=self._states[label]))
            for label, stage in self.stages.items()
        ]

    def _move(
        self, start: Tensor, change: Tensor, ledger: RoundLedger, stages: Sequence[BoundStage]
    ) -> Tensor | None:
        """The new whole vector, or None if it is not finite."""
        layout, rate = self.setting.layout, self.setting.server_lr
        active = [pair for pair in stages if pair[1].stage not in ledger.skipped]
        for stage, context in active:
            if stage.overrides("adjust"):
                change = self._effect.call(stage, stage.adjust, change, ledger.counted, context)
        vector, width = empty(len(start), start.device), layout.trainable
        torch.add(start[:width], change, alpha=rate, out=vector[:width])
        vector[width:] = start[width:]
        if ledger.rows.buffers.numel():
            vector[width:].add_(self._buffer_change(ledger), alpha=rate)
            layout.floor_variances(vector)
        if ledger.staleness:
            kept = [client for row in ledger.counted.members or () for client in row]
            ledger.staleness.pull_back(vector, start, kept, rate)
        for stage, context in active:
            if context.stage in self._probing:
                vector = stage.after_step(vector, context)
            elif stage.overrides("after_step"):
                vector = self._effect.call(stage, stage.after_step, vector, context)
        layout.floor_variances(vector)  # again, for a stage that perturbs the whole vector
        return vector if is_finite(vector) else None

    def _buffer_change(self, ledger: RoundLedger) -> Tensor:
        if self.buffers == "median":
            borne = self.bears(len(ledger.arrived))
            return median_of_buffers(ledger.counted, ledger.arrived, borne)
        buffers = Updates(ledger.rows.buffers, device=self.setting.device)
        if ledger.weights is None:
            return buffers.mean()
        return buffers.combine(ledger.weights / ledger.weights.sum())


def _privacy(stages: Sequence[BoundStage]) -> dict[str, Any] | None:
    return next((context.privacy for _, context in stages if context.privacy), None)


def _blinded(stages: Sequence[BoundStage]) -> list[BoundStage]:
    """Takes the global model, and the scratch one, from the stages that know of no other base."""
    return [
        (stage, BlindContext(**vars(replace(own, setting=replace(own.setting, model=None)))))
        if startup.is_blind_to_bases(stage)
        else (stage, own)
        for stage, own in stages
    ]


def _acts_elsewhere(stage: Defense) -> bool:
    """Whether it defends where the server's step cannot show it: in training or in prediction."""
    in_clients = stage.overrides("client_hook") or stage.overrides("client_recipe")
    predicts = stage.overrides("predictor") and not any(map(stage.overrides, SERVER_HOOKS))
    return stage.defends and (in_clients or predicts)


def _outline_copy(tree: Any) -> Any:
    if isinstance(tree, Mapping):
        return {key: _outline_copy(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [_outline_copy(value) for value in tree]
    return tree


def _plain(value: Any) -> Any:
    """A note as values that JSON can hold."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
