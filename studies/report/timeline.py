"""One round as a bar for each client."""

from collections.abc import Sequence
from typing import Any

from ...lab.records.contention import figure
from ...lab.records.stored import Row
from .charts import MALICIOUS, NEUTRAL, OUTCOME_COLOURS, chart, legend
from .sections import Reported, Section

PHASES = {"download": "#56b4e9", "wait": "#cc79a7", "train": "#bbbbbb", "upload": "#0072b2"}
_MOST_BARS = 60
_MARKS = {"accepted": "o", "filtered": "s", "late": "x", "invalid": "v", "lost": "d"}


def section(run: Reported) -> Section | None:
    if not run.rounds:
        return None
    # The last round with attackers, which is when those that learn have learned most.
    shown = next((row for row in reversed(run.rounds) if row["attackers"]), run.rounds[-1])
    rows = [u for u in run.updates if u["round"] == shown["round"] and u["dispatch_s"] is not None]
    if not rows:
        return None
    rows.sort(key=lambda row: (row["dispatch_s"] + _span(row), row["client"]))
    bars, buffered = _thinned(rows), run.experiment.asynchronous is not None

    def draw(axes: Any) -> None:
        places, left = range(len(bars)), [row["dispatch_s"] for row in bars]
        columns = zip(*map(phases, bars), strict=True)
        for (phase, colour), widths in zip(PHASES.items(), columns, strict=True):
            axes.barh(places, widths, left=left, height=0.7, color=colour, label=phase)
            left = [start + width for start, width in zip(left, widths, strict=True)]
        for outcome, mark in _MARKS.items():
            ends = [
                (row["dispatch_s"] + _span(row), place)
                for place, row in enumerate(bars)
                if row["outcome"] == outcome
            ]
            if ends:
                colour = OUTCOME_COLOURS[outcome]
                axes.plot(*zip(*ends, strict=True), mark, color=colour, ms=5, label=outcome)
        rule = shown["rule"]
        if rule["deadline_s"] or rule["quota"] or buffered:
            axes.axvline(shown["duration_s"], color="black", lw=1, label="round closed")
        for key, name, dash in (("deadline_s", "deadline", "--"), ("earliest_s", "floor", ":")):
            if rule.get(key) and rule[key] < 3 * shown["duration_s"]:
                axes.axvline(rule[key], color=NEUTRAL, lw=1, ls=dash, label=name)
        names = [f"{'attacker ' * row['malicious']}{row['client']}" for row in bars]
        axes.set_yticks(places, names, fontsize=7)
        for label, row in zip(axes.get_yticklabels(), bars, strict=True):
            label.set_color(MALICIOUS if row["malicious"] else "black")
        axes.set_ylim(len(bars) - 0.4, -0.6)
        axes.use_sticky_edges = False
        axes.set_xlim(left=min(0, *(row["dispatch_s"] for row in bars)))
        zero = "the step before" if buffered else "the round's first dispatch"
        axes.set_xlabel(f"seconds from {zero}")
        legend(axes)

    caption = (
        f"Round {shown['round']}. A mark stands where the server saw the update end, or stopped "
        "waiting. The split into phases is the client's own account, and a gap is time that it "
        "did not account for. All waiting for colluders is drawn as one piece."
    )
    if len(bars) < len(rows):
        caption += f" {len(bars)} of {len(rows)} clients are drawn, evenly spaced by arrival."
    return Section("A round's timeline", [chart(caption, draw, height=1.7 + 0.13 * len(bars))])


def phases(row: Row) -> list[float]:
    """The client's phases in order, cut off where the server's own measurement ends."""
    left, widths = _span(row), []
    for phase in PHASES:
        widths.append(min(left, figure(row["self_reported"], f"{phase}_s") or 0.0))
        left -= widths[-1]
    return widths


def _span(row: Row) -> float:
    return float(row["latency_s"] or row["censored_s"] or 0)


def _thinned(rows: Sequence[Row]) -> Sequence[Row]:
    if len(rows) <= _MOST_BARS:
        return rows
    return [rows[place * (len(rows) - 1) // (_MOST_BARS - 1)] for place in range(_MOST_BARS)]
