"""A summary in words, for the terminal and the top of the report."""

from .detection import has_bans
from .flags import in_order, sentence
from .net_asr import NETTED
from .stored import Row

_FIGURES = {
    "accuracy": "accuracy",
    "mse": "MSE",
    "persistence_mse": "persistence MSE",
    "mae": "MAE",
    "asr": "ASR",
    "asr_during": "ASR during",
    "asr_post": "ASR after",
    "asr_floor": "ASR floor",
    "tpr": "TPR",
    "tnr": "TNR",
    "auc": "AUC",
    "epsilon": "epsilon",
}
_NOT_SHARES = ("mse", "persistence_mse", "mae", "epsilon")


def figures(values: Row, attacked: bool) -> dict[str, str]:
    """The main metrics that a summary or a round's record has, by label.

    Until an attacker has acted, the trigger's rate is no attack's, and is not shown as one.
    """
    return {
        label: format(values[name], ".3g" if name in _NOT_SHARES else ".3f")
        for name, label in _FIGURES.items()
        if values.get(name) is not None and (attacked or name not in NETTED)
    }


def findings(summary: Row) -> list[str]:
    """What the main metrics hide: who is served worst, who is left out, and who was banned."""
    found, worst = [], []
    if (value := summary.get("accuracy_worst_tenth")) is not None:
        worst.append(f"accuracy {value:.3f} for the worst tenth of honest clients")
    if (value := summary.get("mse_worst_tenth")) is not None:
        worst.append(f"MSE {value:.3g} for the worst tenth of honest clients")
    if (value := summary.get("accuracy_worst_class")) is not None:
        worst.append(f"accuracy {value:.3f} on the worst class ({summary['worst_class']!r:.40})")
    if worst:
        found.append(f"Held-out data: {'; '.join(worst)}.")
    small, large = summary.get("kept_smallest"), summary.get("kept_largest")
    if small is not None and large is not None and min(small, large) < 1:
        found.append(
            f"Honest updates kept: {small:.0%} from the smallest shards, {large:.0%} from the "
            f"largest. {summary['never_kept']:.0%} of the invited honest clients never counted."
        )
    if (ages := summary.get("asynchronous", {}).get("staleness")) is not None:
        found.append(
            f"Staleness: mean {ages['mean']:.1f} steps, 90% within {ages['p90']:g}, "
            f"{ages['max']} at most."
        )
        if (shares := summary["attacker_share"])["weight"]:
            found[-1] += (
                f" Attackers had {shares['invited']:.0%} of the dispatches, "
                f"{shares['on_time']:.0%} of the arrivals and {shares['weight']:.0%} of the weight."
            )
    if has_bans(summary):
        bans = summary["bans"]
        attackers = f"{bans['attackers']} of {bans['of_attackers']} attackers and "
        found.append(
            f"Banned: {attackers * bool(bans['of_attackers'])}{bans['honest']} of "
            f"{bans['of_honest']} honest clients. TPR and TNR count only updates before a ban."
        )
    if count := summary.get("rollbacks"):
        found.append(
            f"Rolled back: the model went back to an earlier one in {count} of the rounds."
        )
    if (epsilon := summary.get("epsilon")) is not None:
        found.append(
            f"Privacy: a deployment with these settings would earn epsilon {epsilon:.3g} at "
            f"delta {summary['delta']:g}."
        )
    elif summary.get("delta") is not None:
        found.append(f"No epsilon: {summary['epsilon_reason'].rstrip('.')}.")
    return found


def caveats(summary: Row) -> list[str]:
    """What a reader has to know before quoting the figures."""
    found = [sentence(name, summary) for name in in_order(summary["flags"])]
    found += _about_the_floor(summary)
    found += [f"Oracle: {oracle}." for oracle in summary["oracles"]]
    if count := summary["discarded_rounds"]:
        found.append(f"Discarded: {count} of the rounds gave a model that was not finite.")
    if faults := [f"{n} {k}" for k in ("invalid", "lost") if (n := summary["outcomes"][k])]:
        found.append(f"Faults: {' and '.join(faults)} among the invitations.")
    if summary["contended"]:
        found.append(
            "Contended: clients queued for a CPU or GPU, so timings reflect the scheduler."
        )
    return [*found, *summary.get("clock_caveats", ())]


def _about_the_floor(summary: Row) -> list[str]:
    if not summary.get("attacked_rounds") or summary.get("asr_floor") is None:
        return []
    remedy = "attack.control=true measures the trigger with no poisoning."
    if summary["asr_floor_round"] is None:
        cause = "no model was evaluated before the attack"
        return [f"Floor: {cause}, so it is the final model's rate with no trigger. {remedy}"]
    if summary.get("learned_trigger"):
        return [f"Floor: it is the trigger's rate before the attackers trained it. {remedy}"]
    return []
