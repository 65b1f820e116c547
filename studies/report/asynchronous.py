"""An asynchronous run: progress against time and updates, staleness, and who got the weight."""

from collections import Counter
from itertools import accumulate
from typing import Any

from ...lab.records.buffer_figures import arrived, weight_share
from ...lab.records.stored import Row
from .charts import HONEST, MALICIOUS, chart, legend
from .sections import Code, Picture, Reported, Section, Table


def section(run: Reported) -> Section | None:
    if not (run.experiment.asynchronous and any(map(arrived, run.updates))):
        return None
    blocks: list[str | Picture | Table | Code] = []
    if any("asr" in row for row in run.rounds):
        blocks.append(_progress(run))
    blocks.append(_staleness(run))
    inside = [row for row in run.updates if run.experiment.attack.in_window(row["round"])]
    if any(row["malicious"] for row in inside):
        blocks += _shares(run, inside)
    return Section("Asynchronous training", blocks)


def _progress(run: Reported) -> Picture:
    received = accumulate(r["outcomes"]["accepted"] + r["outcomes"]["filtered"] for r in run.rounds)
    rows = [row | {"received": count} for row, count in zip(run.rounds, received, strict=True)]
    forecasts = any("mse" in row for row in rows)
    lines = [("mse", "MSE") if forecasts else ("accuracy", "accuracy"), ("asr", "ASR")]
    attacked = [row for row in rows if row["attackers"]]

    def draw(pair: Any) -> None:
        axis_labels = {"elapsed_s": "elapsed seconds", "received": "updates received"}
        for axes, (x, label) in zip(pair, axis_labels.items(), strict=True):
            for (key, name), colour in zip(lines, (HONEST, MALICIOUS), strict=True):
                points = [(row[x], row[key]) for row in rows if row.get(key) is not None]
                if points and (attacked or key != "asr"):
                    dash = "--" if key == "asr" else "-"
                    axes.plot(*zip(*points, strict=True), dash, color=colour, label=name)
            if attacked:
                axes.axvspan(attacked[0][x], attacked[-1][x], color="#e8e8e8", lw=0, zorder=0)
            axes.set_xlabel(label)
            axes.set_xlim(left=0)
            axes.set_ylim(-0.02, None if forecasts else 1.02)
        legend(pair[1])

    shaded = " The shading spans the steps that attackers reached." * bool(attacked)
    return chart(f"Measured on the test set.{shaded}", draw, ncols=2, sharey=True)


def _staleness(run: Reported) -> Picture:
    def draw(axes: Any) -> None:
        for hostile, colour, shift in ((False, HONEST, -0.2), (True, MALICIOUS, 0.2)):
            ages = [r["staleness"] for r in run.updates if arrived(r) and r["malicious"] == hostile]
            if counts := Counter(ages):
                name = f"{'malicious' if hostile else 'honest'}, mean {sum(ages) / len(ages):.1f}"
                shares = [count / len(ages) for count in counts.values()]
                axes.bar([age + shift for age in counts], shares, 0.4, color=colour, label=name)
        axes.set_xlabel("staleness: the steps that an update missed")
        axes.set_ylabel("share of the group's updates")
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        legend(axes)

    stale = sum(row["left_out"] == "stale" for row in run.updates)
    return chart(f"Of the updates that reached a step. {stale:,} were too old.", draw, height=2.4)


def _shares(run: Reported, inside: list[Row]) -> list[Picture | Table]:
    arrivals = [row for row in inside if arrived(row)]
    shares = {
        "clients": len(run.stored.manifest["attackers"]) / run.experiment.population,
        "dispatches": sum(row["malicious"] for row in inside) / len(inside),
        "arrivals": sum(row["malicious"] for row in arrivals) / max(1, len(arrivals)),
        "weight": weight_share(inside) or 0.0,
    }

    def draw(axes: Any) -> None:
        bars = axes.barh(list(shares), list(shares.values()), color=MALICIOUS)
        axes.bar_label(bars, [f"{share:.1%}" for share in shares.values()], padding=3)
        axes.invert_yaxis()
        axes.set_xlim(0, 1.06)
        axes.set_xlabel("attackers' share")

    caption = (
        "In the attack window. Weight is the factor for age of the updates that the defense kept, "
        "which is their say under a mean."
    )
    return [chart(caption, draw, height=1.7)]
