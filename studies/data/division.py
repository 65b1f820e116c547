"""A dataset as an experiment would divide it: its description, its plot and its shards."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ...core.errors import InputError, suggest
from ...core.files import replace_file
from ...lab.config.experiment import Clients, Experiment
from ...lab.config.loading import load_experiment, validate
from ...lab.config.overrides import apply
from ...lab.config.presets import presets
from ...lab.run.shards import pack_shard, shard_file
from ...lab.run.warm_start import predecessor
from ...tasks.forecasts import errors, persistence
from ...tasks.prepare import Data, load, split
from ...tasks.registry import DATASETS


@dataclass(frozen=True)
class Division:
    """Attributes:
    shares: Each client's indices into `data.train`.
    """

    experiment: Experiment
    data: Data
    shares: list[Tensor]

    def counts(self) -> NDArray[np.int64] | None:
        """Clients by classes, or for a series by sites: how many samples each holds."""
        info, train = self.data.info, self.data.train
        if info.kind == "classification":
            labels, size = train.targets.numpy(), info.classes
        elif info.kind == "forecasting" and train.groups is not None:
            labels, size = train.groups.numpy(), len(info.group_names)
        else:
            return None
        return np.stack([np.bincount(labels[s.numpy()], minlength=size) for s in self.shares])

    def facts(self) -> dict[str, Any]:
        """Plain values. What does not apply is None."""
        data, info = self.data, self.data.info
        sizes = [len(share) for share in self.shares]
        facts = {
            "dataset": info.dataset,
            "kind": info.kind,
            "modality": info.modality,
            "input_shape": list(info.input_shape),
            "train": len(data.train),
            "root": len(data.root),
            "test": len(data.test),
            "classes": None,
            "features": list(info.feature_names) or None,
            "targets": [info.feature_names[place] for place in info.target_features] or None,
            "horizon": None,
            "vocabulary": len(info.vocabulary) or None,
            "groups": None if data.train.groups is None else len(data.train.groups.unique()),
            "majority_accuracy": None,
            "persistence_mse": None,
            "persistence_mae": None,
            "partition": self.experiment.task.partition.spec(),
            "client_samples": sizes,
            "notes": list(data.notes),
        }
        if info.kind == "classification":
            totals = data.train.targets.bincount(minlength=info.classes)
            names = info.class_names or map(str, range(info.classes))
            facts["classes"] = dict(zip(names, totals.tolist(), strict=True))
            facts["majority_accuracy"] = float(
                (data.test.targets == totals.argmax()).double().mean()
            )
        elif info.kind == "forecasting":
            facts["horizon"] = info.target_shape[0]
            facts |= errors(persistence(info, data.test.inputs), data.test.targets, "persistence_")
        return facts

    def export(self, folder: Path) -> None:
        """A file for each client, byte for byte what the server would send it."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for client, share in enumerate(self.shares):
                replace_file(shard_file(folder, client), pack_shard(self.data.train[share]))
        except OSError as error:
            raise InputError(
                f"--export: {folder} cannot be written ({error.strerror}). Choose another folder."
            ) from None


def divide(source: str | None, overrides: Sequence[str]) -> Division:
    """`source` is a dataset's name, or a preset, file or run directory."""
    experiment = _experiment(source, overrides)
    earlier = predecessor(experiment)
    seed = earlier.manifest["data_seed"] if earlier else experiment.seed
    data = load(experiment.task, seed)
    if experiment.clients.population == "auto":
        experiment = experiment.sized(_population(experiment, data))
    return Division(experiment, data, split(experiment.task, data, experiment.population, seed))


def _experiment(source: str | None, overrides: Sequence[str]) -> Experiment:
    if source in DATASETS.names():
        tree = {"task": {"dataset": source}, "clients": {"population": "auto", "per_round": 1}}
        return validate(apply(tree, overrides), str(source))
    known = [*DATASETS.names(), *presets()]
    if source is not None and source not in known and not Path(source).expanduser().exists():
        raise InputError(f"'{source}' is no dataset, preset or file. {suggest(source, known)}")
    if source is not None and source.lower().endswith((".csv", ".tsv", ".zip", ".parquet")):
        raise InputError(
            f"{source} is data, and the first word names a dataset or an experiment. "
            f"Write it as in: fedsiege data csv task.path={shlex.quote(source)}"
        )
    return load_experiment(source, overrides)


def _population(experiment: Experiment, data: Data) -> int:
    """With none given, a client for each natural group, or else the usual number."""
    if experiment.task.partition.name == "natural" and data.train.groups is not None:
        return len(data.train.groups.unique())
    return min(int(Clients().population), len(data.train))
