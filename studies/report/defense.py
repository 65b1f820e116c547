"""What the defense saw: its scores for honest and malicious updates, and its time."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from typing import Any

from ...lab.records.stored import Row
from .charts import HONEST, MALICIOUS, NEUTRAL, VECTOR_POINTS, chart, legend, log_axis, round_axis
from .sections import Code, Picture, Reported, Section, Table

_SCORES_SHOWN = 3
_EXPLAINED = ("floral", "anchored")  # these have a section of their own

Points = dict[tuple[bool, bool], list[tuple[int, float]]]
"""Rounds and scores, by whether the update was malicious and whether it was filtered."""


def section(run: Reported) -> Section | None:
    scores: dict[str, Points] = defaultdict(lambda: defaultdict(list))
    for row in run.updates:
        for name, value in row["scores"].items():
            if isinstance(value, int | float) and re.split("[.#]", name)[0] not in _EXPLAINED:
                kind = row["malicious"], row["outcome"] == "filtered"
                scores[name][kind].append((row["round"], value))
    blocks: list[str | Picture | Table | Code] = [
        _scores(name, points) for name, points in list(scores.items())[:_SCORES_SHOWN]
    ]
    if len(scores) > _SCORES_SHOWN:
        blocks.append(f"updates.jsonl also has {', '.join(list(scores)[_SCORES_SHOWN:])}.")
    if areas := run.summary.get("auc_by_score"):
        caption = (
            "How often a malicious update was scored as more suspect than an honest one of its "
            "round. Chance is 0.5, and a score below it favours the attackers."
        )
        blocks.append(Table(["Score", "AUC"], list(areas.items()), caption))
    if acted := run.summary.get("acted_rounds"):
        blocks.append(f"The step differed from FedAvg's in {acted} of {len(run.rounds)} rounds.")
    times = [1000 * row["defense_s"] for row in run.rounds]
    blocks.append(
        f"The defense took {median(times):,.1f} ms in the median round, "
        f"and {max(times):,.1f} ms at most."
    )
    if events := [[row["round"], event] for row in run.rounds for event in _events(row)]:
        blocks.append(Table(["Round", "What happened"], events))
    return Section("Defense", blocks)


def _events(row: Row) -> Iterator[str]:
    if row["fallback"]:
        yield f"Fallback: {row['fallback']}"
    if row.get("skipped"):
        yield "Skipped: the model is unchanged"
    if banned := row.get("banned"):
        yield f"Banned: {', '.join(map(str, banned))}"
    if row.get("rolled_back"):
        yield "Rolled back to an earlier model"


def _scores(name: str, points: Points) -> Picture:
    def draw(axes: Any) -> None:
        for (malicious, filtered), found in sorted(points.items()):
            axes.plot(
                [number + (0.1 if malicious else -0.1) for number, _ in found],
                [value for _, value in found],
                "x" if filtered else "o",
                color=MALICIOUS if malicious else HONEST,
                markersize=4 if filtered else 3,
                alpha=0.9 if malicious else 0.4,
                label=f"{('honest', 'malicious')[malicious]}, {('kept', 'filtered')[filtered]}",
                rasterized=len(found) > VECTOR_POINTS,
            )
        values = [value for found in points.values() for _, value in found]
        if min(values) > 0 and max(values) > 100 * min(values):
            log_axis(axes)
        axes.set_title(name, loc="left", size=9, color=NEUTRAL)
        round_axis(axes)
        legend(axes)

    return chart(f"The score '{name}' of each update that the defense judged.", draw, height=2.6)
