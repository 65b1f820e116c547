"""How well a defense told attackers from honest clients."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from .stored import Row


def rates(rounds: Iterable[Row], updates: Iterable[Row]) -> Row:
    """Pooled over the updates that a defense judged, in attacked rounds."""
    judged = {row["round"]: row["attackers"] > 0 for row in rounds if row["judged"]}
    verdicts = Counter(
        (judged[row["round"]], row["malicious"], row["outcome"])
        for row in updates
        if row["round"] in judged
    )

    def rate(attacked: bool, malicious: bool, right: str) -> float | None:
        seen = sum(verdicts[attacked, malicious, outcome] for outcome in ("accepted", "filtered"))
        return verdicts[attacked, malicious, right] / seen if seen else None

    return {
        "tpr": rate(True, True, "filtered"),
        "tnr": rate(any(judged.values()), False, "accepted"),
        "tnr_clean": rate(False, False, "accepted"),
    }


def areas(updates: Sequence[Row], directions: Mapping[str, int]) -> Row:
    """Each score's AUC, and as `auc` the first's. A direction is 1 if high scores are suspect."""
    found = {name: auc(updates, name, direction) for name, direction in directions.items()}
    known = {name: area for name, area in found.items() if area is not None}
    return {"auc": next(iter(known.values()), None), "auc_by_score": known}


def auc(updates: Iterable[Row], score: str, direction: int) -> float | None:
    """The share of pairs of a malicious and an honest update in which the first is more suspect.

    Pairs are taken within a round, as the scale of a score drifts. A tie counts half.
    """
    rounds: dict[int, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for row in updates:
        if (value := row["scores"].get(score)) is not None:
            rounds[row["round"]][row["malicious"]].append(direction * value)
    halves = pairs = 0
    for honest, malicious in rounds.values():
        honest.sort()
        halves += sum(bisect_left(honest, one) + bisect_right(honest, one) for one in malicious)
        pairs += len(honest) * len(malicious)
    return halves / (2 * pairs) if pairs else None


def bans(rounds: Iterable[Row], attackers: Collection[int], population: int) -> Row:
    """Clients, where `rates` counts updates: a client that is banned sends no more of those."""
    banned = {client for row in rounds for client in row.get("banned", ())}
    caught = len(banned.intersection(attackers))
    return {
        "attackers": caught,
        "of_attackers": len(attackers),
        "honest": len(banned) - caught,
        "of_honest": population - len(attackers),
    }


def has_bans(summary: Row) -> bool:
    found = summary.get("bans")
    return bool(found and found["attackers"] + found["honest"])
