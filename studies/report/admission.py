"""Whom the admission rule let in, and what it cost those that it left out."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean, median, quantiles
from typing import Any

from ...lab.records.clock_figures import STAGES, attacker_share, funnel, reached
from ...lab.records.stored import Row
from .charts import HONEST, chart
from .sections import Code, Picture, Reported, Section, Table


def section(run: Reported) -> Section | None:
    if not run.updates or not run.experiment.leaves_out:
        return None
    blocks: list[str | Picture | Table | Code] = []
    if attacked := [row for row in run.updates if run.experiment.attack.in_window(row["round"])]:
        counts = funnel(attacked)
        if counts["invited", True]:
            rows = [
                [stage.replace("_", " "), counts[stage, False], counts[stage, True], share]
                for stage in STAGES
                for share in [attacker_share(counts, stage)]
            ]
            header = ["Updates", "Honest", "Malicious", "Attackers' share"]
            blocks.append(Table(header, rows, "In the attack window"))
    blocks += participation(run)
    metric = "mse" if any("mse" in row for row in run.rounds) else "accuracy"
    points = [(row["elapsed_s"], row[metric]) for row in run.rounds if row.get(metric) is not None]

    def draw(axes: Any) -> None:
        axes.plot(*zip(*points, strict=True), color=HONEST, marker="." * (len(points) < 30))
        axes.set_xlabel("elapsed seconds")
        axes.set_ylabel("test MSE" if metric == "mse" else "test accuracy")
        axes.set_xlim(left=0)

    if points:
        caption = "Against the time of the rounds and their defenses. Evaluation is not counted."
        blocks.append(chart(caption, draw, height=2.4))
    return Section("The price of the clock", blocks)


def participation(run: Reported) -> Iterator[Table]:
    """Honest clients by device class, by shard size, and by whether they were left out."""
    manifest, found = run.stored.manifest, run.exhibits.get("admission", {})
    hostile = set(manifest["attackers"])
    uncut = {row["round"] for row in run.rounds if row["rule"]["calibrating"]}
    tallies: dict[int, Counter[str]] = defaultdict(Counter)
    for row in run.updates:
        if row["client"] not in hostile and row["round"] not in uncut:
            tallies[row["client"]].update(stage for stage in STAGES if reached(row, stage))
    if not tallies:
        return
    sizes = manifest["samples"]

    def table(title: str, caption: str, group: Callable[[int], tuple[Any, str]]) -> Table:
        members = defaultdict(list)
        for client in tallies:
            members[group(client)].append(client)
        rows = [
            [name, *_totals(clients, tallies, sizes, found.get("own"))]
            for (_, name), clients in sorted(members.items())
        ]
        own = "MSE" if found.get("metric") == "mse" else "Accuracy"
        columns = ["Clients", "Median samples", "Invited", "Share on time", "Share kept"]
        return Table([title, *columns, f"{own} on own data"], rows, caption)

    if devices := manifest.get("emulated_devices"):
        yield table(
            "Device class",
            "Honest clients by emulated device",
            lambda client: (0, devices[client]["name"]),
        )
    if len(known := {sizes[client] for client in tallies}) > 1:
        edges = quantiles([sizes[client] for client in tallies], method="inclusive")
        quarters: dict[int, list[int]] = defaultdict(list)
        for size in sorted(known):
            quarters[bisect_left(edges, size)].append(size)

        def quarter(client: int) -> tuple[int, str]:
            alike = quarters[bisect_left(edges, sizes[client])]
            return alike[0], f"{alike[0]} to {alike[-1]}"

        yield table("Shard size", "Honest clients by quartile of shard size", quarter)
    yield table(
        "Kept",
        "Honest clients by whether any update of theirs counted. Own data is training data, which "
        "flatters the final model for those who took part.",
        lambda client: (0, "at least once" if tallies[client]["kept"] else "never"),
    )


def _totals(
    clients: Sequence[int],
    tallies: Mapping[int, Counter[str]],
    sizes: Sequence[int],
    own: Sequence[float] | None,
) -> list[object]:
    total: Row = {stage: sum(tallies[client][stage] for client in clients) for stage in STAGES}
    return [
        len(clients),
        round(median(sizes[client] for client in clients)),
        total["invited"],
        total["on_time"] / total["invited"],
        total["kept"] / total["invited"],
        fmean(own[client] for client in clients) if own else None,
    ]
