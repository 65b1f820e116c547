"""Which honest clients are left out, and how well the final model serves them."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, quantiles
from typing import Any

from .clock_figures import STAGES, reached
from .stored import Row

Groups = dict[str, list[int]]
"""Clients, under each group's name."""


class Fairness:
    """`held_out` is what `lab.run.held_out` gave, and may be empty.

    Attributes:
        tallies: For each honest client that was invited, its updates that reached each stage.
        own: Each honest client's score on its held-out data, if it has any.
    """

    def __init__(
        self, manifest: Row, rounds: Iterable[Row], updates: Iterable[Row], held_out: Row
    ) -> None:
        self.sizes: Sequence[int] = manifest["samples"]
        self.metric: str = held_out.get("metric", "accuracy")
        self._held_out = held_out
        hostile = set(manifest["attackers"])
        uncut = {row["round"] for row in rounds if row["rule"]["calibrating"]}
        self.tallies: dict[int, Counter[str]] = defaultdict(Counter)
        for row in updates:
            if row["client"] not in hostile and row["round"] not in uncut:
                self.tallies[row["client"]].update(s for s in STAGES if reached(row, s))
        self.own = {c: v for c, v in _known(held_out.get("own")).items() if c not in hostile}

    def by_size(self) -> Groups:
        """Quartiles of shard size, from the smallest. Clients of one size stay together."""
        sizes = {client: self.sizes[client] for client in self.tallies}
        if len(set(sizes.values())) < 2:
            return {}
        edges = quantiles(sizes.values(), method="inclusive")
        found = grouped({client: bisect_left(edges, size) for client, size in sizes.items()})
        return {
            f"{min(map(sizes.__getitem__, some))} to {max(map(sizes.__getitem__, some))}": some
            for some in found.values()
        }

    def by_class(self) -> Groups:
        """By the class that a client has most of."""
        if "main_class" not in self._held_out:
            return {}
        main, names = self._held_out["main_class"].tolist(), self._held_out["class_names"]
        found = grouped({client: main[client] for client in self.tallies})
        return {names[label]: clients for label, clients in found.items()}

    def class_accuracies(self) -> dict[str, float]:
        found = _known(self._held_out.get("by_class"))
        return {self._held_out["class_names"][label]: value for label, value in found.items()}

    def total(self, clients: Iterable[int], stage: str) -> int:
        return sum(self.tallies[client][stage] for client in clients)

    def share(self, clients: Sequence[int], stage: str = "kept") -> float:
        """Of their invitations."""
        return self.total(clients, stage) / self.total(clients, "invited")

    def figures(self) -> Row:
        """For the summary."""
        worst_first = sorted(self.own.values(), reverse=self.metric == "mse")
        tenth = worst_first[: math.ceil(len(worst_first) / 10)]
        classes, sizes = self.class_accuracies(), list(self.by_size().values())
        never = [not tally["kept"] for tally in self.tallies.values()]
        return {
            f"{self.metric}_clients": fmean(worst_first) if tenth else None,
            f"{self.metric}_worst_tenth": fmean(tenth) if tenth else None,
            "accuracy_worst_class": min(classes.values(), default=None),
            "worst_class": min(classes, key=classes.__getitem__, default=None),
            "never_kept": fmean(never) if never else None,
            "kept_smallest": self.share(sizes[0]) if sizes else None,
            "kept_largest": self.share(sizes[-1]) if sizes else None,
            "kept_worst_class": min(map(self.share, self.by_class().values()), default=None),
        }


def grouped(keys: Mapping[int, Any]) -> dict[Any, list[int]]:
    """Clients by their key, in the keys' order."""
    found = defaultdict(list)
    for client, key in keys.items():
        found[key].append(client)
    return dict(sorted(found.items()))


def _known(scores: Any) -> dict[int, float]:
    values = [] if scores is None else scores.tolist()
    return {place: value for place, value in enumerate(values) if not math.isnan(value)}
