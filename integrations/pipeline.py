"""Defenses for a federation that someone else runs: state_dicts in, a state_dict out."""

import logging
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError
from torch import Tensor, nn

from ..core.devices import find_devices
from ..core.errors import InputError
from ..core.finite import is_finite
from ..core.model import Model
from ..core.options import Options, explain
from ..core.packing import State
from ..core.recipe import Recipe
from ..core.task import Predictor
from ..defenses import startup
from ..defenses.base import Defense
from ..defenses.context import DefenseSetting
from ..defenses.pipeline import Buffers, DefensePipeline
from ..defenses.registry import DEFENSES
from ..tasks.prepare import load_pool
from .foreign import ClientId, Shape, StateDict, by_id, intake, task_of, tensors, usual_count
from .state_file import read_state, write_state

Spec = str | Mapping[str, Any] | Defense

MOST_SAMPLES = 10
"""Without `max_samples`, the most that a client may claim, in typical sample counts."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClientVerdict:
    """What became of one reply. An `invalid` one reached no defense, so it is no detection."""

    outcome: Literal["accepted", "filtered", "invalid"]
    reason: str | None = None
    scores: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class PipelineStep:
    """What a round came to.

    Attributes:
        model: The new global `state_dict`.
        fallback: Why the rule could not run, and what was done instead.
        notes: Each stage's effective options and findings.
    """

    model: dict[str, Tensor]
    verdicts: dict[ClientId, ClientVerdict]
    fallback: str | None = None
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)


class _Settings(Options):
    training: Recipe
    typical_samples: int | None = Field(ge=1)
    max_samples: PositiveInt | dict[int | str, NonNegativeInt] | None
    server_lr: float = Field(gt=0, le=1e6)
    buffers: Buffers
    rounds: int | None = Field(ge=1)
    seed: int = Field(ge=0)


class Pipeline:
    """One defense or a list of them, with its memory between rounds.

    Args:
        defense: As under `defense:` in an experiment.
        model: Tells parameters from buffers and frozen tensors. It is copied, and never changed.
        root: Clean inputs, as the model takes them, and their targets. A defense that runs the
            model needs both this and `model`.
        training: The clients' recipe, as under `training:`, for `fltrust` and `fednova`.
        typical_samples: A typical client's sample count, for the same two.
        max_samples: The most samples that a client may claim, or that number by client id. If
            unset, and a stage weighs by sample count, ten times the typical or the median count.
        rounds: The last round's number, for `crfl`.
        device: Where the arithmetic is done: `cpu`, `auto`, `cuda` or `cuda:N`.
    """

    def __init__(
        self,
        defense: Spec | Sequence[Spec],
        *,
        model: nn.Module | None = None,
        root: tuple[Any, Any] | None = None,
        training: Mapping[str, Any] | None = None,
        typical_samples: int | None = None,
        max_samples: int | Mapping[ClientId, int] | None = None,
        server_lr: float = 1.0,
        buffers: Buffers = "auto",
        rounds: int | None = None,
        seed: int = 0,
        device: str | torch.device = "cpu",
    ) -> None:
        given: Sequence[Any] = defense if isinstance(defense, list | tuple) else [defense]
        self._stages = [DEFENSES.build(spec) for spec in given or ["fedavg"]]
        if model is not None and not isinstance(model, nn.Module):
            raise InputError(f"model is a {type(model).__name__}. Give an nn.Module, or nothing.")
        for stage in self._stages:
            _check_stands_alone(stage, model is not None and root is not None)
        startup.check_stages(self._stages)
        try:
            self._settings = _Settings.model_validate(
                {"training": training or {}, "server_lr": server_lr, "buffers": buffers}
                | {"typical_samples": typical_samples, "rounds": rounds, "seed": seed}
                | {"max_samples": max_samples}
            )
        except ValidationError as error:
            raise InputError(explain(error)) from None
        self._device = find_devices(str(device), "device")[0]
        self._shape = None if model is None else Shape({}, model)
        self._task = self._root = self._scratch = None
        if model is not None and root is not None:
            self._task, self._root = task_of(model, root)
            self._scratch = Model(self._task.build_model(), self._device)
            self._shape = Shape({}, self._scratch.module)  # whose output layer has been traced
        self.round = 0
        """The number of rounds done."""
        self._pipeline: DefensePipeline | None = None
        self._saved: State = {"invited": 0, "layout": None, "stages": {}}
        self._sent: tuple[Tensor, Tensor] | None = None
        self._unopened: State | None = None
        """While a round is open, what the stages remembered before its broadcast."""

    @property
    def banned(self) -> set[ClientId]:
        """Clients that need not be invited again: their replies will be filtered."""
        stages = self._state()["stages"].values()
        return {client for stage in stages for client in stage["banned"]}

    def broadcast(self, model: StateDict, invited: int) -> dict[str, Tensor]:
        """The model to send to this round's `invited` clients. Few defenses change it."""
        if not isinstance(invited, numbers.Integral) or invited < 1:
            raise InputError(f"invited is a number of clients, found {invited!r:.40}.")
        shape, vector = self._read(model)
        pipeline = self._engine_for(shape, int(invited))
        if self._unopened is not None:  # the round is being tried again
            pipeline.restore(self._unopened)
        self._unopened = pipeline.state()
        self._sent = vector, pipeline.broadcast(self.round + 1, vector)[0]
        return shape.write(self._sent[1], model)

    def step(
        self,
        model: StateDict,
        clients: Mapping[ClientId, StateDict],
        *,
        num_examples: Mapping[ClientId, float] | None = None,
        steps: Mapping[ClientId, int] | None = None,
    ) -> PipelineStep:
        """One round: the global model and the clients' trained models, to the next global model.

        `num_examples` serves `fedavg_weighted`, and `steps` serves `fednova`.
        """
        clients, names = by_id(clients), {stage.name for stage in self._stages}
        for name, counts in (("fedavg_weighted", num_examples), ("fednova", steps)):
            if name in names and counts is None:
                raise InputError(
                    f"{name} is the plain mean unless it knows the clients' counts. Pass step "
                    "num_examples for fedavg_weighted and steps for fednova, as {client id: count}."
                )
        shape, vector = self._read(model)
        if not clients and self._pipeline is None:
            self.round += 1
            return PipelineStep(shape.write(vector, model), {}, "no update arrived")
        pipeline = self._engine_for(shape, len(clients))
        start = self._start(pipeline, shape, vector, model)
        limit = self._sample_limit(num_examples)
        updates, refused = intake(shape, start, clients, num_examples, steps, limit)
        verdicts = {client: ClientVerdict("invalid", why) for client, why in refused.items()}
        for client, why in refused.items():
            _log.warning("round %d: client %r is left out: %s", self.round + 1, client, why)
        step = pipeline.step(updates)
        self.round, self._sent, self._unopened = self.round + 1, None, None
        for client, kept in step.kept.items():
            reason, scores = step.reasons.get(client), step.scores[client]
            verdicts[client] = ClientVerdict("accepted" if kept else "filtered", reason, scores)
        fallback = step.fallback
        if step.discarded:
            fallback = "the result was not finite, so the model is unchanged"
        if fallback:
            _log.warning("round %d: %s.", self.round, fallback)
        verdicts = dict(sorted(verdicts.items()))
        return PipelineStep(shape.write(step.vector, model), verdicts, fallback, step.notes)

    def predictor(self, model: StateDict) -> Predictor | None:
        """A function from inputs to classes, if a stage changes how the model predicts (`crfl`)."""
        shape, vector = self._read(model)
        return self._engine_for(shape, 1).predictor(vector, self.round)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what the stages remember to one file, replacing it atomically. No pickle."""
        write_state(Path(path), self._stages, self._state() | {"round": self.round})

    def load(self, path: str | os.PathLike[str]) -> None:
        """Carry on from a file that a pipeline of the same defenses saved."""
        self._stages, saved = read_state(Path(path), self._stages)
        self.round, self._saved, self._pipeline, self._sent = saved["round"], saved, None, None
        self._unopened = None

    def _sample_limit(self, counts: object) -> Callable[[ClientId], float] | None:
        given = self._settings.max_samples
        if isinstance(given, dict):
            return lambda client: given.get(client, 0)
        if given is not None:
            return lambda _: given
        if not isinstance(counts, Mapping) or not any(s.weighs_samples for s in self._stages):
            return None
        limit = MOST_SAMPLES * (self._settings.typical_samples or usual_count(counts))
        return lambda _: limit

    def _state(self) -> State:
        if self._pipeline is None:
            return self._saved | {"round": self.round}
        setting, stages = self._pipeline.setting, self._unopened or self._pipeline.state()
        return {"invited": setting.invited, "layout": setting.layout.digest, "stages": stages}

    def _read(self, model: StateDict) -> tuple[Shape, Tensor]:
        shape = self._shape or Shape(model, None)
        if self._saved["layout"] not in (None, shape.layout.digest):
            raise InputError("the loaded state belongs to another model. Pass the one it defended.")
        vector = shape.read(model, "the global model", torch.empty(shape.layout.size))
        if not is_finite(vector):
            raise InputError("the global model holds NaN or infinity. Go back to an earlier one.")
        if self._scratch is not None:
            given = tensors(model, "the global model")
            self._scratch.load_constants(
                {n: given[n] for n in self._scratch.constants() if n in given}
            )
        self._shape = shape
        return shape, vector.to(self._device)

    def _engine_for(self, shape: Shape, invited: int) -> DefensePipeline:
        """K0 is the largest round so far. When it grows, the stages are checked again."""
        if self._pipeline is not None and invited <= self._pipeline.setting.invited:
            return self._pipeline
        state, settings = self._state(), self._settings
        invited = max(invited, state["invited"])
        setting = DefenseSetting(
            shape.layout,
            invited=invited,
            population=invited,
            rounds=settings.rounds,
            server_lr=settings.server_lr,
            seed=settings.seed,
            device=self._device,
            recipe=settings.training,
            typical_samples=settings.typical_samples,
            task=self._task,
            model=self._scratch,
            root=None if self._root is None else self._root.to(self._device),
            load_pool=None if self._task is None else partial(load_pool, self._task.info),
        )
        self._pipeline, self._sent = DefensePipeline(self._stages, setting, settings.buffers), None
        self._pipeline.restore(state["stages"])
        for warning in self._pipeline.warnings:
            _log.warning("%s", warning)
        return self._pipeline

    def _start(
        self, pipeline: DefensePipeline, shape: Shape, vector: Tensor, model: StateDict
    ) -> Tensor:
        """The model that the clients trained from. It opens the round, if `broadcast` has not."""
        if self._sent is not None:
            given, sent = self._sent
            if torch.equal(vector, given):
                return sent
            if torch.equal(vector, self._read(shape.write(sent, model))[1]):  # rounded, if half
                return sent
            raise InputError("step was given another global model than broadcast. Pass that one.")
        before = pipeline.state()
        if not torch.equal(pipeline.broadcast(self.round + 1, vector)[0], vector):
            pipeline.restore(before)
            raise InputError(
                "this pipeline changes the model before clients train on it. Send them what "
                "broadcast(model, invited) returns, and pass step no more replies than invited."
            )
        return vector


def _check_stands_alone(stage: Defense, has_task: bool) -> None:
    if stage.overrides("client_hook"):
        raise InputError(
            f"{stage.name} changes how clients train, and a Pipeline sees only their results. "
            "Use it with fedsiege run, or choose a defense that works on the server."
        )
    if stage.is_oracle:
        raise InputError(f"{stage.name}: only an experiment knows who attacks. Leave oracle off.")
    if set(stage.needs) - {"head"} and not has_task:
        raise InputError(
            f"{stage.name} runs the model on the server. Pass model=an nn.Module and "
            "root=(inputs, targets) to Pipeline."
        )
