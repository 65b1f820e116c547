"""How the invitations ended."""

from collections import Counter

from ...server.invitation import OUTCOMES
from .sections import Code, Picture, Reported, Section, Table

_REASONS_SHOWN = 8


def section(run: Reported) -> Section | None:
    if not run.updates:
        return None
    counts = Counter((row["malicious"], row["outcome"]) for row in run.updates)
    rows = [
        [name, *(counts[malicious, outcome] for outcome in OUTCOMES)]
        for name, malicious in (("honest", False), ("malicious", True))
    ]
    blocks: list[str | Picture | Table | Code] = [Table(["Clients", *OUTCOMES], rows)]
    faults = Counter(
        (row["outcome"], row["reason"])
        for row in run.updates
        if row["outcome"] in ("invalid", "lost")
    )
    if faults:
        common = [[*fault, count] for fault, count in faults.most_common(_REASONS_SHOWN)]
        blocks.append(Table(["Outcome", "Reason", "Times"], common))
    return Section("Outcomes", blocks)
