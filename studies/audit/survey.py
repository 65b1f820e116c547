"""Which attacks' methods a threat model allows. It loads the data, so it gets a process."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch

from ...attacks.attack import SUITED
from ...attacks.base import Strategy, Trigger
from ...attacks.registry import STRATEGIES, TIMINGS, TRIGGERS
from ...core import plugins
from ...core.errors import InputError, blamed_on
from ...core.options import Method
from ...core.seeds import generator
from ...core.updates import Updates
from ...lab.config.experiment import Experiment
from ...lab.records.stored import Row
from ...lab.run.attack_parts import build_attack
from ...lab.run.defense_parts import build_pipeline
from ...lab.run.parts import build_parts
from ..sweeps.variants import changed
from .threat import Stages, ThreatModel

COSTLY = ("anticipate", "cerberus", "chameleon", "layerwise", "three_d_fed")
"""Each takes tens of honest rounds' work. They join a search only if the config names them."""

# As published, A3FL's search costs a thousand epochs a round.
_CAPPED: dict[str, Row] = {"a3fl": {"passes": 10, "unlearn_every": 5}}
_THROUGH_A_BASE = "it costs too much on a pretrained model, unless the config names it"
_PLAIN = [{"name": "fedavg"}]


@dataclass
class Survey:
    """The methods that a search may use, by name, with the options that they start from.

    Attributes:
        triggers: The first is the config's own, or else the usual one for the task's inputs.
        skipped: Why each of the others is left out.
        random_defenses: Those whose step from the same updates changes with the seed.
    """

    triggers: dict[str, Row] = field(default_factory=dict)
    strategies: dict[str, Row] = field(default_factory=dict)
    timings: dict[str, Row] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    random_defenses: list[str] = field(default_factory=list)

    @property
    def trigger(self) -> str | None:
        return next(iter(self.triggers), None)


def is_plugin(method: type[Method]) -> bool:
    return method.__module__.partition(".")[0] != __name__.partition(".")[0]


def as_given(method: Method) -> Row:
    """Its name, and the options that are not at their defaults."""
    return {"name": method.name, **method.model_dump(mode="json", exclude_defaults=True)}


def take_survey(threat: ThreatModel, defenses: Mapping[str, Stages]) -> Survey:
    plugins.load()
    torch.set_num_threads(1)
    logging.getLogger("fedsiege").setLevel(logging.ERROR)
    surveyor = _Surveyor(threat)
    found = surveyor.survey()
    found.random_defenses = [name for name, one in defenses.items() if surveyor.is_random(one)]
    return found


class _Surveyor:
    def __init__(self, threat: ThreatModel) -> None:
        self._threat, self._found = threat, Survey()
        with blamed_on("setting up the run"):
            self._parts = build_parts(self._experiment({"fraction": 0}))

    def survey(self) -> Survey:
        found, attack = self._found, self._threat.config.attack
        if self._threat.is_backdoor:
            self._triggers()
        base: Row = {"trigger": found.triggers.get(found.trigger or "")}
        own = {strategy.name for strategy in attack.strategy}
        for name in STRATEGIES.names():
            method = STRATEGIES.get(name)
            if self._threat.is_backdoor and method.untargeted:
                continue
            if name in COSTLY and name not in own:
                if self._threat.is_backdoor:
                    found.skipped[name] = "it costs too much, unless the config names it"
                continue
            self._strategy(method, base)
        base["strategy"] = "baseline" if self._threat.is_backdoor else "sign_flip"
        found.timings[attack.timing.name] = as_given(attack.timing)
        for name in TIMINGS.names() if self._threat.config.timed else ():
            if name not in found.timings and self._allows(name, base | {"timing": name}):
                found.timings[name] = {"name": name}
        return found

    def is_random(self, defense: Stages) -> bool:
        """A defense that fails on these made-up updates will say why in its first trial."""
        parts, steps = self._parts, []
        count, width = parts.experiment.clients.per_round, parts.model.layout.trainable
        rows = 1e-3 * torch.randn(count, len(parts.model.vector), generator=generator(0, "rows"))
        with suppress(Exception):
            for seed in (0, 1):
                trial = changed(parts.experiment, "", {"defense": list(defense), "seed": seed})
                pipeline = build_pipeline(trial, parts.data, parts.shares, parts.task, parts.model)
                pipeline.broadcast(1, parts.model.vector.clone())
                sent, ones = rows.clone(), [1] * count
                updates = Updates(
                    sent[:, :width], buffers=sent[:, width:], num_examples=ones, steps=ones
                )
                steps.append(pipeline.step(updates, 0).vector)
            return not torch.equal(*steps)
        return False

    def _triggers(self) -> None:
        modality, own = self._parts.data.info.modality, self._threat.config.attack.trigger
        # A preset's trigger may not suit the dataset that was put in its place.
        first = as_given(own) if own and own.modality == modality else {"name": SUITED[modality]}
        self._build({"trigger": first})
        self._found.triggers[first["name"]] = _CAPPED.get(first["name"], {}) | first
        for name in TRIGGERS.names():
            method: type[Trigger] = TRIGGERS.get(name)
            if name == first["name"] or method.modality != modality:
                continue
            spec: Row = {"name": name, **_CAPPED.get(name, {})}
            if method.learned and self._parts.data.info.base and not is_plugin(method):
                self._found.skipped[name] = _THROUGH_A_BASE
                continue
            if not is_plugin(method) and modality == "image":
                if "size" not in method.model_fields:
                    self._found.skipped[name] = "it marks more of an image than a patch does"
                    continue
                spec |= {"size": first["size"]} if "size" in first else {}
            if self._allows(name, {"trigger": spec}):
                self._found.triggers[name] = spec

    def _strategy(self, method: type[Strategy], base: Row) -> None:
        own = (one for one in self._threat.config.attack.strategy if one.name == method.name)
        spec: Row = next(map(as_given, own), {"name": method.name})
        # Only what has no default is taken from the config, whose own attack is a candidate too.
        required = [name for name, option in method.model_fields.items() if option.is_required()]
        spec = {key: value for key, value in spec.items() if key in ("name", *required)}
        if self._threat.is_omniscient and "knowledge" in method.model_fields:
            spec["knowledge"] = "omniscient"
        stack: list[Any] = [spec]
        if not self._threat.is_backdoor and not method.untargeted:
            if not method.stage or method.needs_trigger:
                if not is_plugin(method) or method.needs_trigger:
                    return
            else:
                stack.append("sign_flip")
        if self._allows(method.name, base | {"strategy": stack}):
            self._found.strategies[method.name] = spec

    def _allows(self, name: str, attack: Row) -> bool:
        try:
            self._build(attack)
        except InputError as error:
            self._found.skipped[name] = str(error).removeprefix("the audit's trial: ")
            return False
        return True

    def _build(self, attack: Row) -> None:
        parts = self._parts
        with blamed_on("setting up an attack"):
            build_attack(self._experiment(attack), parts.data, parts.task, parts.shares)

    def _experiment(self, attack: Row) -> Experiment:
        trial = self._threat.experiment(_PLAIN, attack, self._threat.config.seed, held_out=False)
        return changed(trial, "the audit's trial", {"device": "cpu"})
