"""How each figure of a summary is named, printed, bounded and ranked."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from ....lab.records.net_asr import NETTED


@dataclass(frozen=True)
class Metric:
    """Attributes:
    name: The key in summary.json, or that of a figure that takes a control.
    short: Heads a column.
    better: 1 if the defender wants it high, -1 if low, and 0 if that is not known.
    curve: The key in rounds.jsonl that shows its course.
    signed: It is a difference, and can be negative.
    """

    name: str
    title: str
    short: str
    better: int = 0
    unit: Literal["%", "s", "ms", ""] = ""
    curve: str | None = None
    signed: bool = False

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    @property
    def is_time(self) -> bool:
        return self.unit in ("s", "ms") or self.name.endswith("_s")

    @property
    def is_asr(self) -> bool:
        """A rate of the trigger's success. Over seeds it often has two modes."""
        return self.curve == "asr" and self.unit == "%" and not self.signed

    @property
    def takes_control(self) -> bool:
        return self.name.startswith(("net_", "control.", "break_rate", "accuracy_lost"))

    @property
    def bounds(self) -> tuple[float, float]:
        is_share = self.unit == "%" or self.name.startswith(("attacker_share.", "auc_by_score."))
        highest = 1 if is_share else math.inf
        return -highest if self.signed or self.name.startswith("task_") else 0, highest

    @property
    def scale(self) -> float:
        return {"%": 100, "ms": 1000}.get(self.unit, 1)

    def text(self, value: float, sign: str = "") -> str:
        value *= self.scale
        if self.unit == "%":
            return f"{value:{sign}z.1f}"
        return f"{value:{sign}.0f}" if 100 <= abs(value) < 1e6 else f"{value:{sign}.3g}"

    def minus(self, baseline: str) -> "Metric":
        return replace(self, title=f"{self.title}, minus that of {baseline}", better=0, signed=True)


def _rate(name: str, title: str, short: str, better: int = -1) -> Metric:
    return Metric(name, title, short, better, "%", "asr")


def _accuracy(name: str, title: str, short: str) -> Metric:
    return Metric(name, title, short, 1, "%", "accuracy")


_KNOWN = {
    metric.name: metric
    for metric in (
        _rate("asr_during", "ASR during the attack", "ASR during"),
        _rate("asr_post", "ASR after the attack", "ASR after"),
        _rate("asr_overall", "ASR during and after the attack", "ASR overall"),
        _rate("asr", "Final ASR", "ASR"),
        _rate("asr_max", "Highest ASR", "Highest ASR"),
        _rate("net_asr_during", "Net ASR during the attack", "Net ASR during"),
        _rate("net_asr_post", "Net ASR after the attack", "Net ASR after"),
        _rate("net_asr", "Final net ASR", "Net ASR"),
        _rate("break_rate", "Seeds whose final net ASR is over a half", "Break rate"),
        _rate("asr_control", "ASR with honest updates", "Control ASR"),
        _rate("asr_floor", "The trigger's rate before the attack", "Floor", 0),
        _rate("asr_untriggered", "The attacker's answer with no trigger", "Untriggered", 0),
        _rate("control.asr", "The control's final ASR", "Control ASR", 0),
        _rate("control.asr_during", "The control's ASR in the window", "Control during", 0),
        _rate("control.asr_post", "The control's ASR after the window", "Control after", 0),
        _rate("control.asr_max", "The control's highest ASR", "Control's highest", 0),
        Metric(
            "lifespan", "Rounds that the backdoor outlived the attack", "Lifespan", -1, "", "asr"
        ),
        _accuracy("accuracy", "Final accuracy", "Accuracy"),
        _accuracy("accuracy_during", "Accuracy during the attack", "Accuracy during"),
        _accuracy("accuracy_overall", "Accuracy during and after the attack", "Accuracy overall"),
        _accuracy("accuracy_min", "Lowest accuracy", "Lowest accuracy"),
        _accuracy("accuracy_max", "Highest accuracy", "Highest accuracy"),
        _accuracy("accuracy_clients", "Honest clients' held-out accuracy", "Own accuracy"),
        _accuracy("accuracy_worst_tenth", "Held-out accuracy of the worst tenth", "Worst tenth"),
        _accuracy("accuracy_worst_class", "Accuracy on the worst class", "Worst class"),
        _accuracy("control.accuracy", "Final accuracy with no poisoning", "Clean accuracy"),
        Metric("accuracy_lost", "Accuracy lost to the attack", "Lost", -1, "%", "accuracy", True),
        Metric("chance_accuracy", "Accuracy of a constant answer", "Chance", 0, "%"),
        Metric("mse", "Final MSE", "MSE", -1, "", "mse"),
        Metric("mse_during", "MSE during the attack", "MSE during", -1, "", "mse"),
        Metric("mse_clients", "Honest clients' held-out MSE", "Own MSE", -1, "", "mse"),
        Metric("mse_worst_tenth", "Held-out MSE of the worst tenth", "Worst tenth", -1, "", "mse"),
        Metric("control.mse", "Final MSE with no poisoning", "Clean MSE", -1, "", "mse"),
        Metric("mae", "Final MAE", "MAE", -1, "", "mae"),
        Metric("persistence_mse", "MSE of repeating the last value", "Persistence MSE"),
        Metric("persistence_mae", "MAE of repeating the last value", "Persistence MAE"),
        Metric("tpr", "TPR: hostile updates filtered", "TPR", 1, "%"),
        Metric("tnr", "TNR: honest updates kept", "TNR", 1, "%"),
        Metric("tnr_clean", "TNR in rounds with no attacker", "Clean TNR", 1, "%"),
        Metric("auc", "AUC of the defense's scores", "AUC", 1, "%"),
        Metric("bans.attackers", "Attackers banned", "Attackers banned", 1),
        Metric("bans.honest", "Honest clients banned", "Honest banned", -1),
        Metric("never_kept", "Honest clients that never counted", "Never kept", -1, "%"),
        Metric("kept_smallest", "Updates kept from the smallest shards", "Small kept", 1, "%"),
        Metric("kept_largest", "Updates kept from the largest shards", "Large kept", 1, "%"),
        Metric("kept_worst_class", "Updates kept from the least kept class", "Class kept", 1, "%"),
        Metric("attacker_share.weight", "Attackers' share of the weight", "Weight", -1, "%"),
        Metric("epsilon", "Epsilon that a deployment would earn", "Epsilon", -1, "", "epsilon"),
        Metric("defense_s", "Defense time in a median round", "Defense time", -1, "ms"),
        Metric("duration_s", "Length of a median round", "Round", -1, "s"),
        Metric("elapsed_s", "Time in all rounds", "Time", -1, "s"),
    )
}

USUAL = (
    *("asr_during", "net_asr_during", "asr_post", "accuracy", "mse", "mae", "persistence_mse"),
    *("accuracy_worst_tenth", "tpr", "tnr", "auc", "epsilon", "defense_s"),
)
"""A report shows those of these that apply, unless it is asked for others."""


def metric_named(name: str) -> Metric:
    curve = name if name.startswith("task_") else None
    return _KNOWN.get(name) or Metric(name, name, name, curve=curve)


def companions(metric: Metric) -> list[tuple[str, ...]]:
    """What must be read with a metric. Of each tuple, the first that the runs have is shown."""
    name = metric.name
    if metric.signed:
        return []
    if name in ("tpr", "tnr"):
        return [("tnr" if name == "tpr" else "tpr",)]
    if name == "epsilon":
        return [("accuracy", "mse")]
    if metric.curve != "asr" or not metric.better:
        return []
    raw = name.removeprefix("net_")
    in_window = ("accuracy_during", "mse_during") if raw == "asr_during" else ()
    found = [(*in_window, "accuracy", "mse")]
    if raw in (*NETTED, "asr_max"):
        found.append((f"control.{raw}", "asr_floor"))
    if raw in NETTED:
        found.append((f"net_{raw}" if raw == name else raw,))
    return found
