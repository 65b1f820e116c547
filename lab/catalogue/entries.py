"""What there is to choose from, read from the methods' own files."""

import inspect
import json
import sys
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from ...attacks.registry import STRATEGIES, TIMINGS, TRIGGERS
from ...core.errors import InputError, suggest
from ...core.options import Method
from ...core.registry import Registry
from ...defenses.base import Defense
from ...defenses.privacy._pairing import SURVIVAL, survival, under_a_secure_sum
from ...defenses.registry import DEFENSES
from ...tasks.objectives import OBJECTIVES
from ...tasks.registry import DATASETS, MODELS, PARTITIONS
from ..config.presets import presets

REGISTRIES: dict[str, Registry[Any]] = {
    "datasets": DATASETS,
    "models": MODELS,
    "partitions": PARTITIONS,
    "objectives": OBJECTIVES,
    "triggers": TRIGGERS,
    "strategies": STRATEGIES,
    "timings": TIMINGS,
    "defenses": DEFENSES,
}
_BACKFED_DATASETS = ("cifar10", "femnist", "tiny_imagenet")
_BOUNDS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_NEEDS = {
    "forecaster": "a forecasting task",
    "model": "a copy of the model on the server",
    "root": "clean root data",
    "classifier": "a classification task",
    "images": "image inputs",
    "head": "an output layer",
}
_WIDTH = 100


@dataclass(frozen=True)
class Entry:
    """One method. Each option is its name, its default, and its meaning with the values allowed."""

    name: str
    module: str
    summary: str
    body: str
    facts: dict[str, str]
    options: list[tuple[str, str, str]]


def names() -> dict[str, list[str]]:
    """Every name that a config can use, by kind. No method is imported."""
    found = {kind: registry.names() for kind, registry in REGISTRIES.items()}
    return found | {"presets": sorted(presets())}


def secure_sum_survivors() -> dict[str, list[str]]:
    """The defenses at their defaults, by what a secure sum leaves of them. All are imported."""
    stages = [DEFENSES.get(name).model_construct() for name in DEFENSES.names()]
    others = [stage for stage in stages if not stage.hides_rows]
    return {kind: [stage.name for stage in others if survival(stage) == kind] for kind in SURVIVAL}


def describe(name: str) -> str:
    """Plain text on every method or preset of this name."""
    known = names()
    parts = [
        _as_text(registry.kind, entry_of(registry.get(name)))
        for kind, registry in REGISTRIES.items()
        if name in known[kind]
    ]
    if name in known["presets"]:
        settings = presets()[name].read_text(encoding="utf-8")
        parts.append(f"{name} (preset)\n\n{settings.rstrip()}")
    if not parts:
        hint = suggest(name, {each for group in known.values() for each in group})
        hint = hint if hint.startswith("Did") else "`fedsiege list` shows every name."
        raise InputError(f"no method or preset is called {name!r:.80}. {hint}")
    return "\n\n\n".join(parts)


def entry_of(method: type[Method]) -> Entry:
    # A built-in method's file is all about it. A user's file may hold anything else besides.
    own, module = inspect.cleandoc(method.__doc__ or ""), sys.modules[method.__module__]
    in_own_file = method.__module__.endswith(f".{method.name}")
    summary, _, body = ((inspect.getdoc(module) or own) if in_own_file else own).partition("\n\n")
    options = [
        (option, default_of(field), meaning_of(field))
        for option, field in method.model_fields.items()
    ]
    facts = {label: fact for label, fact in _facts(method) if fact}
    return Entry(method.name, method.__module__, " ".join(summary.split()), body, facts, options)


def _facts(method: type[Method]) -> Iterator[tuple[str, str]]:
    yield "Threat model", getattr(method, "threat", "")
    yield "Inputs", ", ".join(getattr(method, "modalities", [getattr(method, "modality", "")]))
    yield "Assumes", getattr(method, "assumes", "")
    yield "Needs", ", ".join(_NEEDS.get(need, need) for need in getattr(method, "needs", ()))
    yield "Smallest K", str(getattr(method, "min_updates", ""))
    yield "Cost", getattr(method, "cost", "")
    if issubclass(method, Defense) and not method.hides_rows:
        yield "Under a secure sum", under_a_secure_sum(method.model_construct())
    yield "Differences", getattr(method, "differs", "")
    settings = {dataset: _settings(method.backfed(dataset)) for dataset in _BACKFED_DATASETS}
    if len(set(settings.values())) == 1:
        compat = settings["cifar10"]
    else:
        compat = "; ".join(f"{text} on {dataset}" for dataset, text in settings.items() if text)
    yield "With `compat: backfed`", compat


def _settings(options: Mapping[str, Any]) -> str:
    return ", ".join(f"`{option}: {_spell(value)}`" for option, value in options.items())


def _spell(value: Any) -> str:
    """A value as a config would give it."""
    value = to_jsonable_python(value.spec() if isinstance(value, Method) else value)
    return value if isinstance(value, str) and value else json.dumps(value)


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return _spell(field.get_default(call_default_factory=True))


def meaning_of(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(limit, key):,}".removesuffix(".0")
        for limit in field.metadata
        for key, sign in _BOUNDS.items()
        if getattr(limit, key, None) is not None
    ]
    allowed = [" and ".join(bounds)] if bounds else []
    allowed += [f"`{_spell(choice)}`" for choice in _choices(field.annotation)]
    meaning = field.description or ""
    return f"{meaning} ({', '.join(allowed)})".lstrip() if allowed else meaning


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, without their annotations."""
    if get_origin(annotation) in (Union, UnionType, Annotated):
        return [each for member in get_args(annotation) for each in alternatives(member)]
    return [annotation]


def _choices(annotation: Any) -> list[Any]:
    literals = [each for each in alternatives(annotation) if get_origin(each) is Literal]
    return [choice for literal in literals for choice in get_args(literal)]


def _as_text(kind: str, entry: Entry) -> str:
    def hanging(start: str, text: str) -> str:
        return textwrap.fill(text, _WIDTH, initial_indent=start, subsequent_indent="    ")

    facts = [hanging(f"{label}: ", fact) for label, fact in entry.facts.items()]
    options = [f"  {n} = {default}\n{hanging('    ', text)}" for n, default, text in entry.options]
    parts = [
        f"{entry.name} ({kind})",
        textwrap.fill(entry.summary, _WIDTH),
        entry.body,
        "\n".join(facts),
        "\n".join(["Options:", *options]) if options else "No options.",
    ]
    return "\n\n".join(part for part in parts if part)
