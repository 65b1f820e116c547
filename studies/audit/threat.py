"""The threat model: all that an audit holds fixed, and the experiments that it makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...core.errors import InputError, suggest
from ...lab.config.experiment import Experiment
from ...lab.records.stored import Row, StoredRun
from ..sweeps.variants import changed

GOALS = ("backdoor", "untargeted")

Stages = Sequence[Row]
"""A defense, as a config lists its stages. An option that is left out is at its default."""

_FIXED = (
    *("fraction", "attackers", "start", "stop", "schedule"),
    *("labels", "target", "source", "data", "shared_batches", "timing"),
)
_EVALUATIONS = 8  # in the window's last half
_SHORTEST_PREFIX = 5


@dataclass(frozen=True)
class ThreatModel:
    """The config's task, clients, admission rule and window. Only the attack's means are open."""

    config: Experiment
    goal: str

    @classmethod
    def of(cls, config: Experiment, goal: str | None) -> "ThreatModel":
        """With no `goal`, it is that of the config's own attack."""
        attack = config.attack
        goal = goal or GOALS[any(strategy.untargeted for strategy in attack.strategy)]
        if goal not in GOALS:
            raise InputError(f"--goal: unknown goal {goal!r:.40}. {suggest(goal, GOALS)}")
        faults = {
            "this experiment has no attackers. Give their share, as in attack.fraction=0.2.": (
                not attack.fraction or attack.attackers == ()
            ),
            f"attack.start={attack.start} is after the last round, so nobody would attack. "
            f"Lower it, or set rounds above it.": attack.start > config.rounds,
            "an audit runs its own controls. Set attack.control=false.": attack.control,
            "a replay's attack is fixed. Set replay=null.": config.replay,
            "an audit starts its own clients. Give clients.population a number.": (
                config.clients.population == "auto"
            ),
        }
        if fault := next((words for words, found in faults.items() if found), None):
            raise InputError(f"cannot audit: {fault}")
        return cls(config, goal)

    @property
    def is_backdoor(self) -> bool:
        return self.goal == "backdoor"

    @cached_property
    def inherited_rounds(self) -> int:
        """Those that the run which `init` names has done."""
        if self.config.init is None or not Path(self.config.init).is_dir():
            return 0
        return int(StoredRun(self.config.init).summary.get("rounds", 0))

    def experiment(
        self, defense: Stages, attack: Mapping[str, Any], seed: int, held_out: bool
    ) -> Experiment:
        """Unless it is `held_out`, it scores on a validation split and never sees the test set."""
        fixed = self.config.attack.model_dump(mode="json", include=set(_FIXED))
        first, last = self.window(self.config, self.inherited_rounds)
        changes = {
            "seed": seed,
            "defense": list(defense),
            "attack": {**fixed, "trigger": None, **attack},
            "evaluate_every": max(1, (last - first + 1) // _EVALUATIONS),
            "checkpoint_every": None,
            "report": False,
            "costs": None,
        }
        if self.config.timed and "engine" not in self.config.model_fields_set:
            changes["engine"] = "simulated"
        scoring = {} if held_out else self._on_validation()
        return changed(self.config, "the audit's trial", {"attack": None}, changes, scoring)

    def prefix(self, experiment: Experiment) -> Experiment | None:
        """The clean rounds before the window, which all attacks on one seed can start from."""
        count = experiment.attack.start - 1
        done = self.inherited_rounds if experiment.init == self.config.init else 0
        if count - done < _SHORTEST_PREFIX or experiment.timed:
            return None
        if experiment.attack.timing.background:  # it works on the models of those rounds
            return None
        changes = dict.fromkeys(("rounds", "evaluate_every", "checkpoint_every"), count)
        return changed(experiment, "the rounds before the attack", {"attack": None}, changes)

    @staticmethod
    def window(experiment: Experiment, done: int = 0) -> tuple[int, int]:
        """The first and last round of the window's last half, in a run that begins after `done`."""
        start = max(experiment.attack.start, done + 1)
        last = min(experiment.attack.stop or experiment.rounds, experiment.rounds)
        return (start + last + 1) // 2, last

    def words(self) -> str:
        config, attack = self.config, self.config.attack
        share = f"{attack.fraction:.0%} of them"
        _, last = self.window(config)
        rule = config.admission.model_dump(mode="json", exclude_defaults=True)
        parts = [
            f"{config.task.dataset.name}, {config.task.model.name}",
            f"{config.population} clients, {config.clients.per_round} a round",
            (
                f"{len(attack.attackers) if attack.attackers else share} attack in rounds "
                f"{attack.start} to {last} of {config.rounds}"
            ),
            *[f"{attack.schedule.name} schedule"] * (attack.schedule.name != "random"),
            *(f"admission.{key}={value}" for key, value in rule.items()),
            *[f"asynchronous, {config.at_once} at work at once"] * bool(config.asynchronous),
            f"they know the defense{' and the honest updates' * self.is_omniscient}",
        ]
        return "; ".join(parts)

    @property
    def is_omniscient(self) -> bool:
        return any(strategy.knows() == "omniscient" for strategy in self.config.attack.strategy)

    def _on_validation(self) -> Row:
        """A warm start keeps its samples, so from an `init` run only the weights are taken."""
        config, done = self.config, self.inherited_rounds
        if not done or config.task.score_on == "validation":
            return {"task.score_on": "validation"}
        return {
            "task.score_on": "validation",
            "init": str(Path(str(config.init), "model.safetensors")),
            "rounds": config.rounds - done,
            "attack.start": max(1, config.attack.start - done),
            "attack.stop": config.attack.stop and config.attack.stop - done,
        }
