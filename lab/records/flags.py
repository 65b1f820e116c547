"""Why a run's figures may not mean what they seem to. `flags` in a summary lists the names."""

from collections.abc import Iterable
from dataclasses import dataclass

from .net_asr import HIGH_CONTROL, NETTED, has_failed, net_asr
from .stored import Row


@dataclass(frozen=True)
class Flag:
    """Attributes:
    letter: Marks a table's entry, and the words go under the table.
    count: The summary's key for the number of rounds concerned.
    """

    letter: str
    title: str
    words: str
    count: str | None = None


FLAGS = {
    "collapsed": Flag(
        "k",
        "Collapsed",
        "the model collapsed or never learned, so the run is no evidence that the defense holds",
    ),
    "diverged": Flag(
        "d", "Diverged", "the model diverged, and so has no meaningful ASR", "diverged_rounds"
    ),
    "no_attacker": Flag(
        "n", "No attack", "no attacker was ever sampled in the attack window, so none acted"
    ),
    "attackers_cut": Flag(
        "t",
        "Attack cut off",
        "every malicious update was late, lost or invalid, so the defense saw none",
    ),
    "attack_fails": Flag(
        "a",
        "Weak attack",
        "the attack fails against FedAvg too, so stopping it says nothing of a defense",
    ),
    "high_control": Flag(
        "h", "High control", f"the trigger's ASR is over {HIGH_CONTROL:.0%} with no poisoning"
    ),
    "defense_idle": Flag(
        "i", "Idle defense", "the defense never acted, so every step was plain FedAvg's"
    ),
    "no_guarantee": Flag(
        "g",
        "No guarantee",
        "the defense ran without its guarantee, on too few updates for its settings",
        "unguaranteed_rounds",
    ),
    "skipped_rounds": Flag(
        "u",
        "Skipped",
        "the defense skipped rounds, and left the model unchanged",
        "skipped_rounds",
    ),
    "fallback": Flag(
        "f",
        "Fallback",
        "too few updates arrived for the defense, and it did not run",
        "fallback_rounds",
    ),
    "failed_rounds": Flag(
        "q", "No quorum", "rounds missed their quorum, and changed nothing", "failed_rounds"
    ),
    "outdated": Flag(
        "p", "Outdated", "the run predates a change to a method, which now gives other results"
    ),
}


def run_flags(summary: Row) -> list[str]:
    """Those that a run can tell as it ends. A report adds what takes other runs or today's code."""
    attacked = bool(summary.get("attacked_rounds"))
    hostile = summary.get("attacker_outcomes", {})
    seen = hostile.get("accepted") or hostile.get("filtered")
    raised = {name: flag.count and summary.get(flag.count) for name, flag in FLAGS.items()} | {
        "collapsed": _has_collapsed(summary),
        "no_attacker": summary.get("attacked_rounds") == 0,
        "attackers_cut": attacked and not seen,
        "attack_fails": seen and summary.get("undefended") and backdoor_failed(summary),
        "defense_idle": summary.get("acted_rounds") == 0,
    }
    return [name for name, applies in raised.items() if applies]


def in_order(names: Iterable[str]) -> list[str]:
    """Each once. A name that only a later release knows is left out."""
    given = set(names)
    return [name for name in FLAGS if name in given]


def sentence(name: str, summary: Row | None = None) -> str:
    """For the terminal and the top of a page. With a summary, it counts the rounds."""
    flag = FLAGS[name]
    count = summary.get(flag.count) if summary and flag.count else None
    rounds = f" ({count} round{'s' * (count > 1)})" if count else ""
    return f"{flag.title}{rounds}: {flag.words}."


def _has_collapsed(summary: Row) -> bool:
    """Near what one constant answer scores, or fallen to under half of its own best."""
    if summary.get("diverged"):
        return True
    if (error := summary.get("mse")) is not None:
        chance = summary.get("chance_mse")
        return chance is not None and error > max(chance, summary["persistence_mse"])
    if (accuracy := summary.get("accuracy")) is None:
        return False
    chance = summary.get("chance_accuracy") or 0
    near_chance = accuracy <= chance + min(chance, 0.1 * (1 - chance)) and accuracy < 1
    return bool(near_chance or accuracy < (summary.get("accuracy_max") or 0) / 2)


def backdoor_failed(summary: Row) -> bool:
    """With no control, by the lower floor: that of a barely trained model can be far too high."""
    floors = (summary.get(name) for name in ("asr_floor", "asr_untriggered"))
    floor = min((value for value in floors if value is not None), default=0.0)
    return has_failed(net_asr(summary.get(name), floor) for name in NETTED)
