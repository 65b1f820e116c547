"""From a preset or file, and overrides, to a validated experiment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...core.errors import InputError, suggest
from ...core.options import explain
from .experiment import Clients, Experiment
from .manifest import read_manifest, stored_settings
from .overrides import Overrides, apply, split_word
from .presets import DEFAULT_PRESET, presets
from .releases import with_neutral
from .yaml_text import read_yaml


def load_experiment(source: str | Path | None, overrides: Overrides = ()) -> Experiment:
    """`source` is a preset's name, a YAML file, or a run directory."""
    source = DEFAULT_PRESET if source is None else source
    keys = set(overrides if isinstance(overrides, Mapping) else dict(map(split_word, overrides)))
    tree = read_settings(_locate(str(source)), to_change=bool(keys) and "replay" not in keys)
    if not isinstance(tree, dict):
        found = "nothing" if tree is None else f"{tree!r:.60}"
        raise InputError(f"{source}: expected settings such as `rounds: 50`, found {found}.")
    return validate(_fit_round(tree, overrides), str(source))


def read_settings(path: Path, to_change: bool) -> Any:
    """A file's tree. A stored run's gets the keys that came after it, at their neutral values.

    A stored attack holds the recipe and the sizes that its methods settled on. If the tree is
    `to_change`, these are left open again, so that they follow a new trigger, task or seed.
    """
    tree = read_yaml(path)
    is_stored = path.name == "experiment.yaml" and path.with_name("manifest.json").exists()
    if not (is_stored and isinstance(tree, dict)):
        return tree
    manifest = read_manifest(path.parent)
    if to_change and tree.get("attack") == stored_settings(path.parent, manifest)["attack"]:
        tree["attack"] = manifest.get("attack_as_given", tree["attack"])
    return with_neutral(tree)


def validate(tree: Mapping[str, Any], where: str) -> Experiment:
    backfed = _dataset_name(tree) if tree.get("compat") == "backfed" else None
    try:
        experiment = Experiment.model_validate(tree, context={"backfed": backfed})
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error)}") from None
    # The stored experiment has to mean the same from any working directory.
    task = experiment.task.model_copy(update={"path": _absolute(experiment.task.path)})
    clients = experiment.clients
    if any(stage.poisson_sampling for stage in experiment.defense):
        clients = clients.model_copy(update={"sampling": "poisson"})
    return experiment.model_copy(
        update={
            "task": task,
            "clients": clients,
            "defense": tuple(stage.over(experiment.rounds) for stage in experiment.defense),
            "init": _absolute(experiment.init),
            "costs": _absolute(experiment.costs),
            "replay": _absolute(experiment.replay),
        }
    )


def differences(old: Any, new: Any, key: str = "") -> dict[str, tuple[Any, Any]]:
    """The settings in which two trees differ, by dotted key."""
    same_kind = isinstance(old, dict) and isinstance(new, dict)
    if not same_kind or old.get("name") != new.get("name"):
        return {} if old == new else {key: (old, new)}
    return {
        found: pair
        for name in {**old, **new}
        for found, pair in differences(
            old.get(name), new.get(name), f"{key}.{name}".lstrip(".")
        ).items()
    }


def _fit_round(tree: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    """Apply the overrides. One that shrinks the population below a round shrinks the round too."""
    changed = apply(tree, overrides)
    old, new = tree.get("clients") or {}, changed.get("clients")
    if isinstance(old, dict) and isinstance(new, dict):
        population, per_round = new.get("population"), new.get("per_round", Clients().per_round)
        only_shrunk = population != old.get("population") and new.get("per_round") == old.get(
            "per_round"
        )
        if (
            only_shrunk
            and type(population) is type(per_round) is int
            and 0 < population < per_round
        ):
            return apply(changed, {"clients.per_round": population})
    return changed


def _locate(source: str) -> Path:
    known = presets()
    path = Path(source).expanduser()
    if source in known:
        return known[source]
    if not source or not path.exists():
        raise InputError(f"'{source}' is neither a preset nor a file. {suggest(source, known)}")
    return path / "experiment.yaml" if path.is_dir() else path


def _dataset_name(tree: Mapping[str, Any]) -> str:
    task = tree.get("task")
    dataset = task.get("dataset") if isinstance(task, Mapping) else None
    return str((dataset.get("name") if isinstance(dataset, Mapping) else dataset) or "digits")


def _absolute(path: str | None) -> str | None:
    return str(Path(path).expanduser().absolute()) if path else path
