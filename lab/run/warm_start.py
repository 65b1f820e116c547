"""`init`: starting from a saved model, or from where another run stands."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ...core.packing import State
from ...server.checkpoint import Checkpoint
from ..config.experiment import Experiment
from ..config.keys import INCIDENTAL
from ..config.loading import differences, load_experiment
from ..config.overrides import apply
from ..records.stored import Row, StoredRun
from .parts import RunParts

_CARRIED_ON = ("task.dataset", "task.model", "task.partition", "task.root_samples")


@dataclass(frozen=True)
class Predecessor:
    """The run that `init` names."""

    experiment: Experiment
    manifest: Row
    state: State

    def digest(self) -> str:
        """The same for runs that differ only in their seed."""
        tree = apply(self.experiment.tree(), dict.fromkeys(sorted(INCIDENTAL | {"seed", "init"})))
        identity = [tree, self.manifest.get("init_digest")]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def predecessor(experiment: Experiment) -> Predecessor | None:
    if experiment.init is None or Path(experiment.init).is_file():
        return None
    path = Path(experiment.init)
    if not path.is_dir():
        raise InputError(
            f"init: {path} does not exist. Give a run directory or a safetensors file."
        )
    manifest, earlier = StoredRun(path).manifest, load_experiment(path)
    checkpoint = Checkpoint(path / "checkpoint")
    if not checkpoint.exists():
        raise InputError(f"init: {path} has no checkpoint. Give its model.safetensors instead.")
    for key, (old, new) in differences(earlier.tree(), experiment.tree()).items():
        if key.startswith((*_CARRIED_ON, "clients.population")):
            raise InputError(
                f"init: {path} has {key}={json.dumps(old):.120}, and this experiment has "
                f"{json.dumps(new):.120}. A warm start keeps the task and its partition. Set the "
                f"same, or take the weights alone with init={path / 'model.safetensors'}."
            )
    state = checkpoint.load()
    if experiment.rounds <= state["round"]:
        raise InputError(
            f"init: {path} stands at round {state['round']}, and the count carries on from there. "
            f"Set rounds to the last round's number, which is above {state['round']}."
        )
    return Predecessor(earlier, manifest, state)


def inherit(earlier: Predecessor, parts: RunParts) -> State:
    """A checkpoint's state that holds what still applies to the new experiment."""
    old, new, state = earlier.experiment, parts.experiment, earlier.state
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
            "coalition": state["observer"]["coalition"] if old.attack == new.attack else {},
        },
    }
