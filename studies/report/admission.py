"""Whom the admission rule let in, and what the model gained in the time that it took."""

from typing import Any

from ...lab.records.clock_figures import STAGES, attacker_share, funnel
from .charts import HONEST, chart
from .sections import Code, Picture, Reported, Section, Table


def section(run: Reported) -> Section | None:
    if not run.updates or not run.experiment.leaves_out or run.experiment.asynchronous:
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
