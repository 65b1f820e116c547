"""Which honest clients were left out, and how the final model serves them."""

from collections.abc import Sequence
from statistics import fmean, median

from ...lab.records.fairness import Fairness, Groups, grouped
from .sections import Code, Picture, Reported, Section, Table

_BASES = {
    "groups": "A client's held-out data is the test samples of its own writer or site.",
    "classes": "A client's held-out data is the test set, weighted by the client's mix of classes.",
}


def section(run: Reported) -> Section | None:
    manifest, held_out = run.stored.manifest, run.exhibits.get("fairness", {})
    fairness = Fairness(manifest, run.rounds, run.updates, held_out)
    if not fairness.tallies:
        return None
    banned = {client for row in run.rounds for client in row.get("banned", ())}
    timed = run.experiment.leaves_out

    def table(title: str, caption: str, groups: Groups) -> Table:
        rows = [{title: name, **totals(clients)} for name, clients in groups.items()]
        return Table(list(rows[0]), [list(row.values()) for row in rows], caption)

    def totals(clients: Sequence[int]) -> dict[str, object]:
        found: dict[str, object] = {
            "Clients": len(clients),
            "Median samples": round(median(fairness.sizes[client] for client in clients)),
            "Invited": fairness.total(clients, "invited"),
        }
        if timed:
            found["Share on time"] = fairness.share(clients, "on_time")
        found["Share kept"] = fairness.share(clients)
        if banned:
            found["Banned"] = len(banned.intersection(clients))
        if fairness.own:
            own = [fairness.own[client] for client in clients if client in fairness.own]
            name = "MSE" if fairness.metric == "mse" else "Accuracy"
            found[f"{name} on own data, held out"] = fmean(own) if own else None
        return found

    blocks: list[str | Picture | Table | Code] = []
    if fairness.own:
        blocks.append(_BASES[held_out["basis"]])
    if devices := manifest.get("emulated_devices"):
        groups = grouped({client: devices[client]["name"] for client in fairness.tallies})
        blocks.append(table("Device class", "Honest clients by emulated device", groups))
    if groups := fairness.by_size():
        blocks.append(table("Shard size", "Honest clients by quartile of shard size", groups))
    if groups := fairness.by_class():
        blocks.append(table("Main class", "Honest clients by the class they have most of", groups))
    kept = {c: "at least once" if n["kept"] else "never" for c, n in fairness.tallies.items()}
    blocks.append(table("Kept", "Honest clients by whether any update counted", grouped(kept)))
    if classes := fairness.class_accuracies():
        worst = sorted(classes.items(), key=lambda pair: pair[1])[:5]
        blocks.append(Table(["Class", "Test accuracy"], worst, "The classes that fare worst"))
    return Section("Fairness", blocks)
