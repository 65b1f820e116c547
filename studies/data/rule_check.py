"""How often a dataset's readings satisfy a rule."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...core.errors import InputError, suggest
from ...defenses.stl.rules import audit, parse_rule
from ...defenses.stl.tree import Always, Eventually, Subformula, Until, walk
from ...lab.config.loading import load_experiment
from ...lab.config.overrides import apply
from ...lab.config.presets import presets
from ...tasks.prepare import existing
from ...tasks.registry import DATASETS
from ...tasks.series import Rows, Series, SeriesSource


def check_rule(
    text: str, data: str, words: Sequence[str], dataset: str | None, steps: int | None
) -> dict[str, Any]:
    """The figures that `fedsiege stl check` prints. `words` are its KEY=VALUE arguments."""
    rule = parse_rule(text)
    source, path = _source(rule, data, words, dataset)
    series = source.series(path)
    for name in rule.variables:
        if name not in series.columns:
            raise InputError(f"{data} has no column '{name}'. {suggest(name, series.columns)}")
    steps = steps or (source.horizon if source.horizon > 1 else None)
    traces = _traces(rule, series, steps)
    batches = [
        dict(zip(rule.variables, torch.from_numpy(np.stack(runs)).unbind(-1), strict=True))
        for runs in traces.values()
    ]
    found = audit(rule, batches)
    sites: dict[str, dict[str, int]] = defaultdict(lambda: {"checks": 0, "checks_passed": 0})
    for (site, _), (passed, checks) in zip(traces, found.by_batch, strict=True):
        sites[site]["checks"] += checks
        sites[site]["checks_passed"] += passed
    used = sum(length * len(runs) for (_, length), runs in traces.items())
    readings = sum(int(_whole(rule, series, rows).sum()) for rows in series.sites.values())
    notes = list(series.notes)
    if used < readings:
        notes.append(f"{readings - used:,} rows fall in no whole trace, and were not checked")
    if getattr(source, "time", None) == () and _depends_on_order(rule):
        notes.append(
            "each file's rows were taken as consecutive steps, from the top. To sort them and find "
            "gaps, add time=COLUMN, and client=COLUMN if a file holds several sites"
        )
    return {
        "rule": str(rule),
        "share": found.share,
        "checks": found.checks,
        "checks_passed": found.checks_passed,
        "traces": found.traces,
        "traces_passed": found.traces_passed,
        "robustness": found.margin,
        "sites": dict(sites),
        "warnings": found.warnings,
        "notes": notes,
    }


def _source(
    rule: Subformula, data: str, words: Sequence[str], dataset: str | None
) -> tuple[SeriesSource, Path | None]:
    place = Path(data).expanduser()
    is_preset = data in presets()
    path: Path | None = None
    own = [word.removeprefix("task.dataset.") for word in words]  # as the readers' advice has it
    if is_preset or place.suffix in (".yaml", ".yml") or (place / "experiment.yaml").exists():
        if dataset:
            raise InputError(f"{data} names its own dataset. Leave out --dataset.")
        task = load_experiment(data, words).task
        source, path = task.dataset, existing(task.path, "task.path")
    elif data in DATASETS.names() and not dataset and not place.exists():
        source = DATASETS.build(apply({"name": data}, own))
    else:
        path, options = existing(data, "DATA"), apply({"name": dataset or "csv"}, own)
        if options["name"] == "csv":
            options = {"kind": "forecasting", **options}
            if not options.keys() & {"features", "targets"}:  # the rest may hold anything
                options["features"] = rule.variables
        source = DATASETS.build(options)
    if not isinstance(source, SeriesSource) or getattr(source, "kind", "") == "classification":
        raise InputError(
            f"a rule is about time series, and {data} holds none. Give a CSV file, or a dataset "
            "such as synthetic_traffic."
        )
    return source, path


def _traces(
    rule: Subformula, series: Series, steps: int | None
) -> dict[tuple[str, int], list[Rows]]:
    """The stretches that are long enough for the rule, by site and length."""
    columns = [series.columns.index(name) for name in rule.variables]
    traces: dict[tuple[str, int], list[Rows]] = defaultdict(list)
    longest = 0
    for site, rows in series.sites.items():
        for start, stop in _stretches(_whole(rule, series, rows), steps):
            longest = max(longest, stop - start)
            if stop - start > rule.reach:
                traces[site, stop - start].append(rows[start:stop, columns])
    if not longest:
        raise InputError(
            f"no site has {steps or 1:,} rows in a row with a value in every column of the rule. "
            "Lower --steps, or fill the gaps."
        )
    if not traces:
        raise InputError(
            f"the rule looks as far as step {rule.reach:,}, and the longest trace ends at step "
            f"{longest - 1:,}. Shorten its intervals{', or raise --steps' * bool(steps)}."
        )
    return traces


def _whole(rule: Subformula, series: Series, rows: Rows) -> Any:
    return ~np.isnan(rows[:, [series.columns.index(name) for name in rule.variables]]).any(axis=1)


def _stretches(whole: Any, steps: int | None) -> Iterator[tuple[int, int]]:
    """Pieces of `steps` rows, counted from the first, that have no gap. Or else each whole run."""
    if steps:
        starts = range(0, len(whole) - steps + 1, steps)
        yield from (
            (start, start + steps) for start in starts if whole[start : start + steps].all()
        )
    else:
        edges = np.flatnonzero(np.diff(whole, prepend=False, append=False)).tolist()
        yield from zip(edges[::2], edges[1::2], strict=True)


def _depends_on_order(rule: Subformula) -> bool:
    """All but a lone `always` over every step do."""
    timed = [node for node in walk(rule) if isinstance(node, Always | Eventually | Until)]
    return timed != [rule] or rule.reach > 0 or isinstance(rule, Until)
