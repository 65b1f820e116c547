"""The settings and the code that a stored run's results came from."""

from typing import Any

from ...core.options import Method, Options
from ..config.experiment import Experiment
from ..config.loading import differences, validate
from ..config.releases import Tree, neutral_values, revisions, with_neutral
from .stored import StoredRun


def stored_experiment(run: StoredRun) -> Experiment:
    """The values that it ran with, whatever the defaults are now. It needs the run's plugins."""
    return validate(with_neutral(run.config), str(run.path))


def as_given(run: StoredRun) -> Tree:
    """Its settings before the attack's were filled in, which may depend on the seed.

    Keys that came after the run have their neutral values, so trees of any two runs compare.
    """
    attack = run.manifest.get("attack_as_given", run.config["attack"])
    return with_neutral(run.config | {"attack": attack})


def outdated(run: StoredRun) -> list[str]:
    """The methods whose results have changed since the run began, such as `defense krum`."""
    ran = run.manifest.get("revisions", {})
    return [name for name, now in revisions(run.config).items() if now > ran.get(name, 1)]


def as_it_ran(asked: Experiment, run: StoredRun) -> Experiment:
    """`asked`, with the run's own values for what it leaves to defaults."""
    stored, first = stored_experiment(run), "revisions" not in run.manifest
    kept: Experiment = _with_old_defaults(asked, stored, first)
    given = validate(as_given(run), str(run.path)).attack
    if _with_old_defaults(kept.attack, given, first).model_dump() == given.model_dump():
        return kept.model_copy(update={"attack": stored.attack})
    return kept


def changes(run: StoredRun, asked: Experiment) -> dict[str, tuple[Any, Any]]:
    """The run's value and the new one, for each dotted key in which they differ."""
    new = as_it_ran(asked, run).tree()
    # An attack that was left to its defaults is told apart from the one given, not the one filled.
    olds = stored_experiment(run), validate(as_given(run), str(run.path))
    return min((differences(old.tree(), new) for old in olds), key=len)


def _with_old_defaults(asked: Any, stored: Any, first: bool) -> Any:
    """Any option of a method may have had another default in the `first` release."""
    if isinstance(asked, tuple) and isinstance(stored, tuple) and len(asked) == len(stored):
        return tuple(_with_old_defaults(*pair, first) for pair in zip(asked, stored, strict=True))
    if not isinstance(asked, Options) or type(asked) is not type(stored):
        return asked
    neutral, plain = neutral_values(type(asked)), stored.model_dump(mode="json")
    values = {}
    for name, value in asked:
        is_old = name in neutral and plain[name] == neutral[name]
        if name not in asked.model_fields_set and (is_old or first and isinstance(asked, Method)):
            values[name] = getattr(stored, name)
        else:
            values[name] = _with_old_defaults(value, getattr(stored, name), first)
    return type(asked).model_construct(asked.model_fields_set, **values)
