"""What there is to choose from, read from the methods' own files.

`fedsiege list` and the catalogue pages show the same entries. To rewrite the pages, run
`python -m fedsiege.lab.catalogue docs`.
"""

import inspect
import json
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from ..attacks.registry import STRATEGIES, TIMINGS, TRIGGERS
from ..core.errors import InputError, suggest
from ..core.options import Method
from ..core.registry import Registry
from ..defenses.registry import DEFENSES
from ..tasks.registry import DATASETS, MODELS, PARTITIONS

_PRESETS = Path(__file__).parent / "presets"
_REGISTRIES: dict[str, Registry[Any]] = {
    "datasets": DATASETS,
    "models": MODELS,
    "partitions": PARTITIONS,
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
_SECTIONS = {
    "defenses.aggregators": "Rules that reshape or combine updates",
    "defenses.filters": "Filters",
    "defenses.local": "Defenses on the client",
    "defenses.optimizers": "Federated optimisers",
    "attacks.triggers": "Triggers",
    "attacks.strategies": "Backdoor strategies",
    "attacks.untargeted": "Untargeted strategies",
    "attacks.timing": "Timings",
}
_WIDTH = 100


@dataclass(frozen=True)
class _Entry:
    """One method. Each option is its name, its default, and its meaning with the values allowed."""

    name: str
    module: str
    summary: str
    body: str
    facts: dict[str, str]
    options: list[tuple[str, str, str]]


def names() -> dict[str, list[str]]:
    """Every name that a config can use, by kind. No method is imported."""
    found = {kind: registry.names() for kind, registry in _REGISTRIES.items()}
    return found | {"presets": sorted(file.stem for file in _PRESETS.glob("*.yaml"))}


def describe(name: str) -> str:
    """Plain text on every method or preset of this name."""
    known = names()
    parts = [
        _as_text(registry.kind, _entry(registry.get(name)))
        for kind, registry in _REGISTRIES.items()
        if name in known[kind]
    ]
    if name in known["presets"]:
        settings = (_PRESETS / f"{name}.yaml").read_text(encoding="utf-8")
        parts.append(f"{name} (preset)\n\n{settings.rstrip()}")
    if not parts:
        hint = suggest(name, {each for group in known.values() for each in group})
        hint = hint if hint.startswith("Did") else "`fedsiege list` shows every name."
        raise InputError(f"no method or preset is called {name!r:.80}. {hint}")
    return "\n\n\n".join(parts)


def pages() -> dict[str, str]:
    """The Markdown catalogues of the built-in methods, by file name."""
    return {
        "defense-catalogue.md": _page(
            "Defense catalogue",
            "K is the number of updates in a round and D the number of trainable parameters. "
            "With fewer updates than a defense's smallest K, the round takes the coordinate "
            "median and counts as a fallback. [Defenses](defenses.md) explains how they combine.",
            DEFENSES,
        ),
        "attack-catalogue.md": _page(
            "Attack catalogue",
            "An attack is a trigger, one or more strategies and a timing.",
            TRIGGERS,
            STRATEGIES,
            TIMINGS,
        ),
    }


def _entry(method: type[Method]) -> _Entry:
    # A built-in method's file is all about it. A user's file may hold anything else besides.
    own, module = inspect.cleandoc(method.__doc__ or ""), sys.modules[method.__module__]
    in_own_file = method.__module__.endswith(f".{method.name}")
    summary, _, body = ((inspect.getdoc(module) or own) if in_own_file else own).partition("\n\n")
    options = [
        (option, _default(field), _meaning(field)) for option, field in method.model_fields.items()
    ]
    facts = {label: fact for label, fact in _facts(method) if fact}
    return _Entry(method.name, method.__module__, " ".join(summary.split()), body, facts, options)


def _facts(method: type[Method]) -> Iterator[tuple[str, str]]:
    yield "Threat model", getattr(method, "threat", "")
    yield "Inputs", ", ".join(getattr(method, "modalities", [getattr(method, "modality", "")]))
    yield "Assumes", getattr(method, "assumes", "")
    yield "Needs", ", ".join(_NEEDS.get(need, need) for need in getattr(method, "needs", ()))
    yield "Smallest K", str(getattr(method, "min_updates", ""))
    yield "Cost", getattr(method, "cost", "")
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


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return _spell(field.get_default(call_default_factory=True))


def _meaning(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(limit, key):g}"
        for limit in field.metadata
        for key, sign in _BOUNDS.items()
        if getattr(limit, key, None) is not None
    ]
    allowed = [" and ".join(bounds)] if bounds else []
    allowed += [f"`{_spell(choice)}`" for choice in _choices(field.annotation)]
    return (field.description or "") + (f" ({', '.join(allowed)})" if allowed else "")


def _choices(annotation: Any) -> list[Any]:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        return [choice for member in members for choice in _choices(member)]
    return list(members) if origin is Literal else []


def _as_text(kind: str, entry: _Entry) -> str:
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


def _page(title: str, introduction: str, *registries: Registry[Any]) -> str:
    entries = [_entry(registry.get(name)) for registry in registries for name in registry.names()]
    lines = [
        f"# {title}",
        "",
        introduction,
        "",
        "`fedsiege list NAME` prints the same entries. This page is generated from the methods' "
        "own files by `python -m fedsiege.lab.catalogue docs`.",
    ]
    for folder, heading in _SECTIONS.items():
        section = [entry for entry in entries if entry.module.startswith(f"fedsiege.{folder}.")]
        if section:
            lines += ["", f"## {heading}", "", "| Name | What it does |", "|---|---|"]
            lines += [_row(f"[`{e.name}`](#{e.name})", e.summary) for e in section]
            lines += [line for entry in section for line in _as_markdown(entry)]
    return "\n".join(lines) + "\n"


def _as_markdown(entry: _Entry) -> list[str]:
    lines = ["", f"### {entry.name}", "", _escape(entry.summary)]
    if entry.body:
        lines += ["", _escape(entry.body)]
    if entry.facts:
        lines += ["", *(f"- **{label}:** {_escape(fact)}" for label, fact in entry.facts.items())]
    if entry.options:
        lines += ["", "| Option | Default | Meaning |", "|---|---|---|"]
        lines += [_row(f"`{name}`", f"`{default}`", text) for name, default, text in entry.options]
    return lines


def _row(*cells: str) -> str:
    return "| " + " | ".join(_escape(cell).replace("|", r"\|") for cell in cells) + " |"


def _escape(text: str) -> str:
    """Outside code, keep a formula's `*` and `<x` from being read as emphasis and HTML."""
    return re.sub(r"(`[^`]*`|(?m:^ {4}.*$))|(\*|<(?=\w))", lambda m: m[1] or "\\" + m[2], text)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit("usage: python -m fedsiege.lab.catalogue FOLDER (the folder must exist)")
    for file, page in pages().items():
        Path(sys.argv[1], file).write_text(page, encoding="utf-8")
