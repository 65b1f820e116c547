"""How each figure of a summary is named, printed and ranked."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """Attributes:
    name: The key in summary.json.
    better: 1 if the defender wants it high, -1 if low, and 0 if that is not known.
    curve: The key in rounds.jsonl that shows its course.
    """

    name: str
    title: str
    better: int = 0
    unit: Literal["%", "s", "ms", ""] = ""
    curve: str | None = None

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    @property
    def is_time(self) -> bool:
        return self.unit in ("s", "ms") or self.name.endswith("_s")

    @property
    def scale(self) -> float:
        return {"%": 100, "ms": 1000}.get(self.unit, 1)

    def text(self, value: float, sign: str = "") -> str:
        value *= self.scale
        if self.unit == "%":
            return f"{value:{sign}z.1f}"
        return f"{value:{sign}.0f}" if 100 <= abs(value) < 1e6 else f"{value:{sign}.3g}"


_KNOWN = {
    metric.name: metric
    for metric in (
        Metric("asr_during", "ASR during the attack", -1, "%", "asr"),
        Metric("asr_post", "ASR after the attack", -1, "%", "asr"),
        Metric("asr", "Final ASR", -1, "%", "asr"),
        Metric("asr_max", "Highest ASR", -1, "%", "asr"),
        Metric("asr_control", "ASR with honest updates", -1, "%", "asr"),
        Metric("lifespan", "Rounds that the backdoor outlived the attack", -1, "", "asr"),
        Metric("accuracy", "Final accuracy", 1, "%", "accuracy"),
        Metric("accuracy_during", "Accuracy during the attack", 1, "%", "accuracy"),
        Metric("accuracy_min", "Lowest accuracy", 1, "%", "accuracy"),
        Metric("mse", "Final MSE", -1, "", "mse"),
        Metric("mse_during", "MSE during the attack", -1, "", "mse"),
        Metric("mae", "Final MAE", -1, "", "mae"),
        Metric("persistence_mse", "MSE of repeating the last value"),
        Metric("persistence_mae", "MAE of repeating the last value"),
        Metric("tpr", "TPR: hostile updates filtered", 1, "%"),
        Metric("tnr", "TNR: honest updates kept", 1, "%"),
        Metric("tnr_clean", "TNR in rounds with no attacker", 1, "%"),
        Metric("defense_s", "Defense time in a median round", -1, "ms"),
        Metric("duration_s", "Length of a median round", -1, "s"),
        Metric("elapsed_s", "Time in all rounds", -1, "s"),
    )
}

USUAL = (
    *("asr_during", "asr_post", "accuracy", "mse", "mae", "persistence_mse"),
    *("tpr", "tnr", "defense_s"),
)
"""A report shows those of these that apply, unless it is asked for others."""


def metric_named(name: str) -> Metric:
    return _KNOWN.get(name) or Metric(name, name, curve=name if name.startswith("task_") else None)
