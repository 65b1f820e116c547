"""`fedsiege data`."""

import json
import statistics
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from .arguments import Plugins, experiment_words, load_plugins

_MOST_LISTED = 12


def data(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATASET|PRESET|FILE] [KEY=VALUE ...]",
            help="A dataset or an experiment, and changes to it such as task.path=traffic.csv.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the partition, as PNG, SVG or PDF.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the shards, for `client --data`.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Describe it as JSON.")] = False,
    plugin: Plugins = None,
) -> None:
    """Fetch a dataset, describe it, plot its partition, or export the clients' shards."""
    from ..studies.data import division as datasets
    from ..studies.data import plot as datasets_plot

    load_plugins(plugin)
    if plot is not None:
        datasets_plot.check_name(plot)
    division = datasets.divide(*experiment_words(words))
    facts = division.facts()
    lines = list(_lines(facts))
    if plot is not None:
        datasets_plot.plot(division, plot)
        lines.append(("plot", str(plot)))
    if export is not None:
        division.export(export)
        lines.append(("shards", f"{len(division.shares):,} files in {export}"))
    if as_json:
        print(json.dumps(facts, indent=1))
        return
    for label, text in lines:
        first = f"{label}:".ljust(12)
        print(textwrap.fill(text, 100, initial_indent=first, subsequent_indent=" " * 12))


def _lines(facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    shape = " x ".join(map(str, facts["input_shape"]))
    kind = facts["kind"].replace("_", " ")
    yield "dataset", f"{facts['dataset']} ({kind}; each input is {facts['modality']} data, {shape})"
    yield "samples", "{train:,} train, {test:,} test, {root:,} held by the server".format(**facts)
    if facts["classes"]:
        yield "classes", _listed(f"{name} ({n:,})" for name, n in facts["classes"].items())
    if facts["features"]:
        yield "features", _listed(facts["features"])
    if facts["targets"]:
        yield "targets", f"{_listed(facts['targets'])}; horizon {facts['horizon']}"
    if facts["vocabulary"]:
        yield "tokens", f"{facts['vocabulary']:,} different ones"
    if facts["groups"]:
        yield "groups", f"{facts['groups']:,} writers, users or sites"
    if facts["majority_accuracy"] is not None:
        yield "baseline", f"accuracy {facts['majority_accuracy']:.3f} for the commonest class"
    if facts["persistence_mse"] is not None:
        scores = "MSE {persistence_mse:.3g}, MAE {persistence_mae:.3g}".format(**facts)
        yield "baseline", f"{scores} for persistence, in scaled units"
    sizes = facts["client_samples"]
    yield (
        "partition",
        (
            f"{facts['partition']['name']} among {len(sizes):,} clients, with {min(sizes):,} to "
            f"{max(sizes):,} samples each (median {statistics.median_low(sizes):,}, "
            f"{sum(sizes):,} in all)"
        ),
    )


def _listed(names: Iterable[str]) -> str:
    shown = [name if name.isprintable() else repr(name) for name in names]
    more = f", and {len(shown) - _MOST_LISTED:,} more" * (len(shown) > _MOST_LISTED)
    return ", ".join(shown[:_MOST_LISTED]) + more
