"""How the invitations ended: by round, in all, and for the clients that fared worst."""

from collections import Counter, defaultdict
from typing import Any

from ...federation.invitation import OUTCOMES
from .charts import OUTCOME_COLOURS, chart, legend, round_axis
from .sections import Code, Picture, Reported, Section, Table

_REASONS_SHOWN = 8
_CLIENTS_SHOWN = 10


def section(run: Reported) -> Section | None:
    if not run.updates:
        return None
    counts = Counter((row["malicious"], row["outcome"]) for row in run.updates)
    rows = [
        [name, *(counts[malicious, outcome] for outcome in OUTCOMES)]
        for name, malicious in (("honest", False), ("malicious", True))
    ]
    caption = "An attacker's update counts as honest in a round in which it does not attack."
    blocks: list[str | Picture | Table | Code] = [Table(["Updates", *OUTCOMES], rows, caption)]
    if any(outcome != "accepted" for _, outcome in counts):
        blocks += [_by_round(run), _by_client(run)]
    faults = Counter(
        (row["outcome"], row["reason"])
        for row in run.updates
        if row["outcome"] in ("invalid", "lost")
    )
    if faults:
        common = [[*fault, count] for fault, count in faults.most_common(_REASONS_SHOWN)]
        blocks.append(Table(["Outcome", "Reason", "Times"], common))
    return Section("Outcomes", blocks)


def _by_round(run: Reported) -> Picture:
    edges = [run.rounds[0]["round"] - 0.5, *(row["round"] + 0.5 for row in run.rounds)]

    def draw(axes: Any) -> None:
        below = [0] * len(run.rounds)
        for outcome in OUTCOMES:
            above = [n + row["outcomes"][outcome] for n, row in zip(below, run.rounds, strict=True)]
            if above != below:
                colour = OUTCOME_COLOURS[outcome]
                axes.stairs(above, edges, baseline=below, fill=True, color=colour, label=outcome)
            below = above
        axes.set_ylabel("invitations")
        axes.yaxis.get_major_locator().set_params(integer=True)
        round_axis(axes)
        legend(axes)

    return chart("How each round's invitations ended.", draw, height=2.2)


def _by_client(run: Reported) -> Table:
    ends: dict[int, Counter[str]] = defaultdict(Counter)
    for row in run.updates:
        ends[row["client"]][row["outcome"]] += 1
    refused = {client: count.total() - count["accepted"] for client, count in ends.items()}
    ranked = sorted((c for c in refused if refused[c]), key=lambda c: (-refused[c], c))
    attackers, samples = set(run.stored.manifest["attackers"]), run.stored.manifest["samples"]
    rows = [
        [
            f"{client}, an attacker" if client in attackers else str(client),
            samples[client],
            *(ends[client][outcome] for outcome in OUTCOMES),
        ]
        for client in ranked[:_CLIENTS_SHOWN]
    ]
    caption = f"Those refused most often, of {len(ranked):,} clients that were ever refused."
    return Table(["Client", "Samples", *OUTCOMES], rows, caption)
