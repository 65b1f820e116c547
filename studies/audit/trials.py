"""Running attacks on a defense, each with its control, and remembering what they came to."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ...core.errors import InputError, RunError
from ...lab.config.experiment import Experiment
from ...lab.records.stored import Row
from ..sweeps.batch import BatchRunner, RunEnded
from ..sweeps.cell import CellResult
from ..sweeps.format import label
from ..sweeps.naming import RunRequest
from ..sweeps.variants import control_of
from .candidates import Candidate
from .figures import Figures, Trial
from .threat import Stages, ThreatModel

log = logging.getLogger(__name__)

T = TypeVar("T")

FEDAVG: Stages = [{"name": "fedavg"}]


@dataclass(frozen=True)
class Match:
    """One attack against one defense on one seed. Only a `held_out` one sees the test set."""

    defense: Stages
    candidate: Candidate
    seed: int
    held_out: bool = False


@dataclass(frozen=True)
class Refusal:
    """Why a run could not begin."""

    reason: str


class TrialRunner:
    """A run that fails once it has begun raises `RunError`, so no crash counts for a defense."""

    def __init__(
        self, threat: ThreatModel, batch: BatchRunner, progress: Callable[[RunEnded], None]
    ) -> None:
        self._threat, self._batch, self._progress = threat, batch, progress
        self._known: dict[str, Figures | Refusal] = {}
        self._unshared: set[str] = set()

    def experiment(self, match: Match) -> Experiment:
        attack = match.candidate.attack
        return self._threat.experiment(match.defense, attack, match.seed, match.held_out)

    def run(self, matches: Sequence[Match]) -> list[Trial | Refusal]:
        requests = [self._request(match, control) for match in matches for control in (False, True)]
        results, trials = self._figures(requests), list[Trial | Refusal]()
        for match, attacked, control in zip(matches, results[::2], results[1::2], strict=True):
            if isinstance(attacked, Refusal):
                trials.append(attacked)
            elif isinstance(control, Refusal):
                trials.append(control)
            else:
                trials.append(Trial(match.seed, self._threat.is_backdoor, attacked, control))
        return trials

    def controls(self, matches: Sequence[Match]) -> list[Figures | Refusal]:
        return self._figures([self._request(match, control=True) for match in matches])

    def check_prefix(self, match: Match) -> None:
        """Share the rounds before the window only if that gives the very model of a whole run.

        It does not if a defense sizes its noise by the run's length, or keeps state out of sight.
        """
        shared = self._request(match, control=True)
        if shared.pretraining:
            whole = RunRequest(f"{shared.title}, whole", shared.experiment, is_control=True)
            runs = [one for one in self._figures([whole, shared]) if isinstance(one, Figures)]
            if len({(run.path / "model.safetensors").read_bytes() for run in runs}) > 1:
                log.info("this defense's runs cannot share their first rounds, and take longer")
                self._unshared.add(_names(match.defense))

    def _request(self, match: Match, control: bool) -> RunRequest:
        experiment, attack = self.experiment(match), match.candidate.attack
        title = f"{label(list(match.defense))}, seed {match.seed}: "
        if control and not match.held_out:
            # Searching, a learned trigger's control also serves every strategy and recipe.
            kept: Row = {key: attack[key] for key in ("trigger", "timing") if key in attack}
            experiment = self._threat.experiment(match.defense, kept, match.seed, False)
        if control:
            experiment = control_of(experiment)
            title += f"control of {label(attack['trigger'])}" if "trigger" in attack else "control"
        else:
            title += match.candidate.name
        shares = _names(match.defense) not in self._unshared
        prefix = self._threat.prefix(experiment) if shares else None
        return RunRequest(title, experiment, prefix, control)

    def _figures(self, requests: Sequence[RunRequest]) -> list[Figures | Refusal]:
        keys = [f"{bool(one.pretraining)} {one.experiment.model_dump_json()}" for one in requests]
        new = {key: one for key, one in zip(keys, requests, strict=True) if key not in self._known}
        order = sorted(new, key=lambda key: -_weight(new[key].experiment))
        results = self._batch.run([new[key] for key in order], self._progress) if new else []
        for key, result in zip(order, results, strict=True):
            self._known[key] = self._read(new[key], result)
        return [self._known[key] for key in keys]

    def _read(self, request: RunRequest, result: CellResult) -> Figures | Refusal:
        experiment, path = request.experiment, result.path
        if result.failure:
            if not (result.refused and not (path / "rounds.jsonl").exists()):
                logs = self._batch.directory.path / "logs"
                raise RunError(f"the trial {request.title} failed: {result.failure} See {logs}.")
            return Refusal(result.failure)
        if not request.is_control and experiment.task.score_on != self._threat.config.task.score_on:
            (path / "model.safetensors").unlink(missing_ok=True)  # nothing reads it, and it is big
        inherits = experiment.init == self._threat.config.init
        return Figures.read(path, experiment, self._threat.inherited_rounds * inherits)

    def check(self, matches: Sequence[Match]) -> None:
        """Raise `InputError` if one of these cannot run."""
        requests = [RunRequest(label(list(one.defense)), self.experiment(one)) for one in matches]
        try:
            self._batch.check(requests)
        except InputError as error:
            raise InputError(str(error).replace("the cell", "the defense", 1)) from None

    def is_valid(self, match: Match) -> bool:
        try:
            self.experiment(match)
        except InputError:
            return False
        return True


def required(found: Sequence[T | Refusal]) -> list[T]:
    """Results of which none may be a refusal."""
    for one in found:
        if isinstance(one, Refusal):
            raise InputError(one.reason)
    return [one for one in found if not isinstance(one, Refusal)]


def _names(defense: Stages) -> str:
    return json.dumps([stage["name"] for stage in defense])


def _weight(experiment: Experiment) -> int:
    """Long runs start first, so that a batch does not end on one."""
    attack = experiment.attack
    learned = bool(attack.used_trigger and attack.used_trigger.learned)
    pools = any(strategy.pools_data for strategy in attack.strategy)
    return 4 * attack.knows_defense + 2 * (learned or pools) + (not attack.control)
