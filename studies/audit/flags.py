"""Why an audit's figure may not mean what it seems to. A run's own flags count too."""

from ...lab.records.flags import FLAGS, Flag

AUDIT_FLAGS = FLAGS | {
    "costly_defense": Flag(
        "c",
        "Costly defense",
        "with no attackers it loses over 2 points of accuracy to FedAvg, or a tenth of the MSE",
    ),
    "costly_attack": Flag(
        "x",
        "Costly attack",
        "the winner costs over 2 points of accuracy, or an attack that costs more has a far "
        "higher ASR",
    ),
    "search_overfit": Flag(
        "o", "Overfit search", "the held-out mean is under half of what the search measured"
    ),
    "ensemble_better": Flag(
        "e", "Ensemble better", "on the held-out seeds a stock attack did better than the winner"
    ),
    "range_edge": Flag(
        "r", "Range's edge", "the winner sits at the end of a range, so a wider one may do more"
    ),
    "blind_better": Flag(
        "b",
        "Blind attack better",
        "an attack that ignores the defense beat those that probe it, so they are weak here",
    ),
    "random_defense": Flag(
        "z", "Random defense", "the defense is random, and attackers drew their copy of it once"
    ),
}


def in_order(names: set[str]) -> list[str]:
    return [name for name in AUDIT_FLAGS if name in names]


def sentence(name: str) -> str:
    """A name that only a later release knows stands for itself."""
    flag = AUDIT_FLAGS.get(name)
    return f"{flag.title}: {flag.words}." if flag else f"{name}."
