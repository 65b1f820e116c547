"""The runs that are asked for, and the folders that they go into."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core import plugins
from ...lab.config.experiment import Experiment
from ...lab.config.identity import deciding_settings, digest
from ...lab.config.releases import revisions

_KINDS = ("cells", "controls")


@dataclass(frozen=True)
class RunRequest:
    """Attributes:
    title: For progress lines and messages.
    pretraining: A run to start from. Requests that have the same one share it.
    is_control: It goes under `controls/`, unless the same run is a cell too.
    """

    title: str
    experiment: Experiment
    pretraining: Experiment | None = None
    is_control: bool = False


@dataclass(frozen=True)
class NamedRun:
    """Its folder is named by all that decides its result, so a stale one is never reused.

    Attributes:
        folder: Relative to the directory.
        after: The pretraining that it starts from.
    """

    folder: str
    title: str
    experiment: Experiment
    after: "NamedRun | None" = None

    @property
    def kind(self) -> str:
        """`cells`, `controls` or `pretrained`."""
        return self.folder.partition("/")[0]

    @property
    def rounds(self) -> int:
        return self.experiment.rounds - (self.after.experiment.rounds if self.after else 0)


def name_runs(
    requests: Sequence[RunRequest],
    directory: Path,
    digests: Mapping[str, str],
    counted: Collection[str] = (),
) -> list[NamedRun]:
    """`digests` holds those of users' own files, by `files_key`.

    The `counted` keys tell runs apart although they change no result, as on a grid's axis.
    """

    known: dict[tuple[str, str | None], str] = {}

    def name(experiment: Experiment, after: NamedRun | None) -> str:
        key = experiment.model_dump_json(), after.folder if after else None
        if key not in known:
            known[key] = new_name(experiment, after)
        return known[key]

    def new_name(experiment: Experiment, after: NamedRun | None) -> str:
        # Stored sweeps' names hash clients.settle, which no run with its own clients reads.
        tree = deciding_settings(experiment, {*counted, "clients.settle"})
        code = revisions(tree)
        identity = digest(
            tree | ({"init": after.folder} if after else {}),
            plugins.hashes(experiment),
            digests.get(files_key(experiment)),
            *[code] * bool(code),
        )
        return f"{_slug(experiment)}-{identity[:12]}"

    def pretraining(clean: Experiment) -> NamedRun:
        rule = "+".join(stage.name for stage in clean.defense)
        title = f"pretraining under {rule}, seed {clean.seed}"
        return NamedRun(f"pretrained/{name(clean, None)}", title, clean)

    starts = [pretraining(one.pretraining) if one.pretraining else None for one in requests]
    names = [name(one.experiment, after) for one, after in zip(requests, starts, strict=True)]
    cells = {name for one, name in zip(requests, names, strict=True) if not one.is_control}

    def folder(name: str) -> str:
        stored = (kind for kind in _KINDS if (directory / kind / name).exists())
        return f"{next(stored, 'cells' if name in cells else 'controls')}/{name}"

    return [
        NamedRun(folder(name), one.title, one.experiment, after)
        for one, name, after in zip(requests, names, starts, strict=True)
    ]


def files_key(experiment: Experiment) -> str:
    """The same for experiments that read the same files in the same way."""
    task = experiment.task
    return json.dumps([task.dataset.spec(), task.path, experiment.init, task.model.base_name])


def distinct(runs: Sequence[NamedRun]) -> list[NamedRun]:
    first: dict[str, NamedRun] = {}
    for run in runs:
        first.setdefault(run.folder, run)
    return list(first.values())


def _slug(experiment: Experiment) -> str:
    attack = experiment.attack
    parts = [part.name for part in (attack.used_trigger, *attack.strategy) if part]
    words = [
        "+".join(stage.name for stage in experiment.defense),
        "+".join(parts) if attack.fraction else "clean",
        f"seed{experiment.seed}",
    ]
    return re.sub(r"[^\w+-]", "_", "-".join(word[:40] for word in words), flags=re.ASCII)
