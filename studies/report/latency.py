"""The latency of honest against malicious clients."""

from statistics import median
from typing import Any

from .charts import HONEST, MALICIOUS, NEUTRAL, VECTOR_POINTS, chart, legend, round_axis
from .sections import Reported, Section, Table


def section(run: Reported) -> Section | None:
    groups = {
        name: rows
        for name, malicious in (("honest", False), ("malicious", True))
        if (rows := [row for row in run.updates if row["malicious"] == malicious])
    }
    if not groups:
        return None

    def draw(axes: Any) -> None:
        for name, rows in groups.items():
            colour = MALICIOUS if name == "malicious" else HONEST
            for key, marker, suffix in (("latency_s", "o", ""), ("censored_s", "^", ", cut off")):
                if points := [(row["round"], row[key]) for row in rows if row[key] is not None]:
                    axes.plot(
                        *zip(*points, strict=True),
                        marker,
                        color=colour,
                        markersize=3,
                        markerfacecolor="none" if suffix else colour,
                        alpha=0.4 if name == "honest" else 0.9,
                        label=name + suffix,
                        rasterized=len(points) > VECTOR_POINTS,
                    )
        cuts = [
            (r["round"], r["rule"]["deadline_s"]) for r in run.rounds if r["rule"]["deadline_s"]
        ]
        if cuts:
            axes.step(*zip(*cuts, strict=True), where="mid", color=NEUTRAL, lw=1, label="deadline")
        axes.set_ylabel("seconds")
        axes.set_ylim(bottom=0)
        round_axis(axes)
        legend(axes)

    table = []
    for name, rows in groups.items():
        measured = [row["latency_s"] for row in rows if row["latency_s"] is not None]
        cut = sum(row["censored_s"] is not None for row in rows)
        table.append([name, len(rows), len(measured), median(measured) if measured else None, cut])
    caption = (
        "From a task's dispatch to its update's last byte, on the server's clock. A client that "
        "was cut off would have taken longer than its mark shows, and is in no median."
    )
    header = ["Clients", "Invitations", "Measured", "Median of those (s)", "Cut off"]
    return Section("Latency", [chart(caption, draw), Table(header, table)])
