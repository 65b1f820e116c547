"""`init`: starting from a saved model, or from where another run stands."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ...core.options import Role
from ...core.packing import State
from ...server.checkpoint import Checkpoint
from ..config.experiment import Experiment
from ..config.identity import deciding_settings, digest
from ..config.loading import differences, validate
from ..config.roles import role_of
from ..records.provenance import as_given, changes, stored_experiment
from ..records.stored import Row, StoredRun
from .parts import RunParts


@dataclass(frozen=True)
class Predecessor:
    """The run that `init` names."""

    run: StoredRun
    state: State

    @property
    def manifest(self) -> Row:
        return self.run.manifest

    def digest(self) -> str:
        """The same for runs that differ only in their seed."""
        settings = deciding_settings(validate(as_given(self.run), str(self.run.path)))
        return digest(settings | {"seed": None, "init": None}, self.manifest.get("init_digest"))


def predecessor(experiment: Experiment) -> Predecessor | None:
    if experiment.init is None or Path(experiment.init).is_file():
        return None
    path = Path(experiment.init)
    if not path.is_dir():
        raise InputError(
            f"init: {path} does not exist. Give a run directory or a safetensors file."
        )
    run, checkpoint = StoredRun(path), Checkpoint(path / "checkpoint")
    weights = shlex.quote(f"init={path / 'model.safetensors'}")
    if not checkpoint.exists() or checkpoint.round() < run.summary.get("rounds", 0):
        raise InputError(
            f"init: {path} has no checkpoint of its last round. Take its weights with {weights}."
        )
    stored = stored_experiment(run).tree()
    for key, (old, new) in differences(stored, experiment.tree()).items():
        if role_of(key) is Role.TASK:
            raise InputError(
                f"init: {path} has {key}={json.dumps(old):.120}, and this experiment has "
                f"{json.dumps(new):.120}. A warm start keeps the task and its partition. Set the "
                f"same, or take the weights alone with {weights}."
            )
    state = checkpoint.load()
    if experiment.rounds <= state["round"]:
        raise InputError(
            f"init: {path} stands at round {state['round']}, and the count carries on from there. "
            f"Set rounds to the last round's number, which is above {state['round']}."
        )
    return Predecessor(run, state)


def inherit(earlier: Predecessor, parts: RunParts) -> State:
    """A checkpoint's state that holds what still applies to the new experiment."""
    old, new, state = stored_experiment(earlier.run), parts.experiment, earlier.state
    same_attack = all(role_of(key) is not Role.ATTACK for key in changes(earlier.run, new))
    if earlier.manifest["data_digest"] != parts.data_digest() and (
        old.task.test_samples == new.task.test_samples
    ):
        raise InputError(
            f"init: {new.init} was trained on other samples than this experiment's. Give the "
            "same task.path, or take the weights alone from its model.safetensors."
        )
    unchanged = [label for label, stage in parts.pipeline.stages.items() if stage in old.defense]
    same_clients = [s for s in old.defense if s.overrides("client_hook")] == list(
        parts.pipeline.client_stages
    )
    return {
        **state,
        "defense": {label: kept for label, kept in state["defense"].items() if label in unchanged},
        "carried": state["carried"] if same_clients else {},
        "calibration": {},
        "observer": {
            "constants": state["observer"]["constants"],
            "coalition": state["observer"]["coalition"] if same_attack else {},
        },
    }
