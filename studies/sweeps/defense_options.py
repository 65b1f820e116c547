"""A sweep's `defense_options`, which hold for a defense by name in whichever cell runs it."""

from typing import Any

from ...core.errors import InputError, suggest
from ...defenses.registry import DEFENSES

KEY = "defense_options"


def with_defense_options(tree: dict[str, Any]) -> dict[str, Any]:
    """The tree without that key. An option that a stage gives itself stands."""
    tree = dict(tree)
    options = _checked(tree.pop(KEY, None) or {})
    if options and (given := tree.get("defense")):
        stages = given if isinstance(given, list) else [given]
        tree["defense"] = [_completed(stage, options) for stage in stages]
    return tree


def _completed(stage: Any, options: dict[str, dict[str, Any]]) -> Any:
    spec = stage if isinstance(stage, dict) else {"name": stage}
    name = str(spec.get("name"))
    return options[name] | spec if name in options else stage


def _checked(options: Any) -> dict[str, dict[str, Any]]:
    """A slip must not pass just because no cell runs that defense."""
    if not isinstance(options, dict) or not all(isinstance(o, dict) for o in options.values()):
        raise InputError(
            f"{KEY}: expected options by defense, as in {{krum: {{f: 3}}}}, found {options!r:.60}."
        )
    for name, given in options.items():
        if name not in (names := DEFENSES.names()):
            raise InputError(f"{KEY}: '{name}' is no defense. {suggest(str(name), names)}")
        known = DEFENSES.get(name).model_fields
        for option in given:
            if option not in known:
                raise InputError(
                    f"{KEY}: {name} has no option '{option}'. {suggest(str(option), known)}"
                )
    return options
