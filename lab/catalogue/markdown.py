"""The reference pages under docs/reference/."""

import inspect
import re
from typing import Any

from ...attacks.registry import STRATEGIES, TIMINGS, TRIGGERS
from ...core.options import Method, Options
from ...core.registry import Registry
from ...defenses.registry import DEFENSES
from ...tasks.registry import DATASETS, MODELS, PARTITIONS
from ..config.experiment import Experiment
from .entries import Entry, alternatives, default_of, entry_of, meaning_of

_SECTIONS = {
    "defenses.aggregators": "Rules that reshape or combine updates",
    "defenses.filters": "Filters",
    "defenses.asynchronous": "Defenses for asynchronous training",
    "defenses.local": "Defenses on the client",
    "defenses.optimizers": "Federated optimisers",
    "defenses.privacy": "Privacy",
    "defenses.inference": "Defenses at test time",
    "attacks.triggers": "Triggers",
    "attacks.strategies": "Backdoor strategies",
    "attacks.untargeted": "Untargeted strategies",
    "attacks.timing": "Timings",
    "tasks.sources": "Datasets",
    "tasks.partitions": "Partitions",
    "tasks.models": "Models",
}
_GENERATED = """\
`python -m fedsiege.lab.catalogue docs/reference` writes this page from the source.
`fedsiege list NAME` prints any one method's entry."""
_HOW_TO_SET = """\
These are all the keys of an experiment. [Running](../running.md) explains presets, files and
`KEY=VALUE` overrides. With no `attack` section nobody attacks; the defaults under `attack` apply
once it has any key. A dataset, partition, model, [attack](attacks.md) or [defense](defenses.md) is
given as a name or as `{name: ..., option: ...}`."""
_HOW_ATTACKS_COMBINE = """\
An attack is a trigger, one or more strategies and a timing. Each is a name or
`{name: ..., option: ...}`:

```bash
fedsiege run quickstart attack.trigger=dba 'attack.strategy=[pgd, model_replacement]'
```

[Settings](config.md#attack) has the keys that say who attacks, when, and with which labels.
[Attacking](../attacking.md) explains them, and the
[benchmarks](../../benchmarks/attacks/README.md) have measured figures."""
_HOW_DEFENSES_COMBINE = """\
`defense` takes a name, `{name: ..., option: ...}`, or a list of those:

```bash
fedsiege run quickstart 'defense=[{name: multi_krum, f: 3}, norm_clipping, median]'
```

K is the number of updates that reach the defense and D the number of trainable parameters. An
update is a client's model minus the one that it was sent. `f` is always your guess at the number of
attackers: no defense is told the truth, unless an option named `oracle` says so.

| Matter | Rule |
|---|---|
| Order | Each stage filters, scales or mixes what the one before passed on. At most one combines \
the updates, and without one they are averaged with equal weights. Noise comes after that. |
| Too few updates | Below a stage's smallest K, the round takes the coordinate median and counts \
in `fallback_rounds`. With no update kept, the model stays. |
| Unmet needs | A stage that lacks root data, a classifier or images stops the run before it \
starts. |
| BatchNorm | Its statistics are left out of distances, clipping and noise. Under a defense they \
move by the median of the kept clients' changes (`server.buffers`). Variances stay at 0 or above, \
and integer buffers never change. |
| Overflow | If a round's result is not finite, the model and the stages' memory stay as they \
were. |
| Ties | They go to the lowest client id. |
| Scores | Each stage's figures for a client are in `updates.jsonl`. After a stage that mixes \
updates, nobody can be singled out. |

See also [Defending](../defending.md), [measurements](../../benchmarks/defenses/README.md) and
[use without the server](library.md)."""


def pages() -> dict[str, str]:
    """Each page's text, by file name. Plugins are left out."""
    return {
        "defenses.md": _page(
            "Defenses",
            _HOW_DEFENSES_COMBINE,
            DEFENSES,
        ),
        "attacks.md": _page(
            "Attacks",
            _HOW_ATTACKS_COMBINE,
            TRIGGERS,
            STRATEGIES,
            TIMINGS,
        ),
        "config.md": _page(
            "Settings",
            "\n".join([_HOW_TO_SET, *_section("", Experiment)]),
            DATASETS,
            PARTITIONS,
            MODELS,
        ),
    }


def _section(key: str, options: type[Options]) -> list[str]:
    """A table of a group's plain keys, and then one for each group inside it."""
    rows, inner = [], []
    for name, field in options.model_fields.items():
        path = f"{key}.{name}".lstrip(".")
        groups = [each for each in alternatives(field.annotation) if _is_group(each)]
        if not groups or field.description:
            default = "see below" if groups and field.default else f"`{default_of(field)}`"
            rows.append(_row(f"`{path}`", default, meaning_of(field)))
        inner += [line for group in groups for line in _section(path, group)]
    summary = inspect.cleandoc(options.__doc__ or "").partition("\n\n")[0] if key else ""
    heading = ["", f"## {key or 'Top level'}", *(["", _escape(summary)] if summary else [])]
    return [*heading, "", "| Key | Default | Meaning |", "|---|---|---|", *rows, *inner]


def _is_group(kind: Any) -> bool:
    return inspect.isclass(kind) and issubclass(kind, Options) and not issubclass(kind, Method)


def _page(title: str, introduction: str, *registries: Registry[Any]) -> str:
    entries = [entry_of(registry.get(name)) for registry in registries for name in registry.names()]
    lines = [f"# {title}", "", _GENERATED, "", introduction]
    for folder, heading in _SECTIONS.items():
        section = [entry for entry in entries if entry.module.startswith(f"fedsiege.{folder}.")]
        if section:
            lines += ["", f"## {heading}", "", "| Name | What it does |", "|---|---|"]
            lines += [_row(f"[`{e.name}`](#{e.name})", e.summary) for e in section]
            lines += [line for entry in section for line in _as_markdown(entry)]
    return "\n".join(lines) + "\n"


def _as_markdown(entry: Entry) -> list[str]:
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
