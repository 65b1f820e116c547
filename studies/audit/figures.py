"""What a trial comes to: its figures over the window's last half, beside its control's."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from ...lab.config.experiment import Experiment
from ...lab.records.net_asr import net_asr
from ...lab.records.stored import Row, StoredRun
from .threat import ThreatModel

ACCURACY_LIMIT, ERROR_LIMIT = 0.02, 0.1
"""The price that a backdoor or a defense may have: in accuracy, or as a share of the MSE."""


@dataclass(frozen=True)
class Figures:
    """One run's means. A diverged model has the accuracy of chance, an endless MSE and no ASR.

    Attributes:
        probability: The model's, of the attacker's label.
    """

    path: Path
    summary: Row
    accuracy: float | None
    mse: float | None
    asr: float | None
    probability: float | None

    @classmethod
    def read(cls, path: Path, experiment: Experiment, done: int) -> "Figures":
        run, (first, last) = StoredRun(path), ThreatModel.window(experiment, done)
        rows = [row for row in run.rows("rounds") if first <= row["round"] <= last and "asr" in row]

        def means(key: str, if_diverged: float | None) -> float | None:
            values = [if_diverged if row["diverged"] else row.get(key) for row in rows]
            return None if None in values else mean(values)

        forecasts = "chance_mse" in run.summary
        return cls(
            path,
            run.summary,
            None if forecasts else means("accuracy", run.summary["chance_accuracy"]),
            means("mse", math.inf) if forecasts else None,
            means("asr", None),
            means("asr_probability", None),
        )

    @property
    def limit(self) -> float:
        return ACCURACY_LIMIT if self.mse is None else ERROR_LIMIT

    def loss_from(self, better: "Figures") -> float:
        """The accuracy lost, or for a forecaster the share of its MSE that the other is spared."""
        if self.mse is None or better.mse is None:
            return (better.accuracy or 0.0) - (self.accuracy or 0.0)
        if self.mse == better.mse:
            return 0.0
        return 1 - better.mse / self.mse if self.mse > better.mse else self.mse / better.mse - 1


@dataclass(frozen=True)
class Trial:
    """An attack on one seed. In its `control` the attackers send honest updates."""

    seed: int
    is_backdoor: bool
    attacked: Figures
    control: Figures

    @property
    def price(self) -> float:
        return self.attacked.loss_from(self.control)

    @property
    def damage(self) -> float | None:
        """A backdoor's net ASR, which may be undefined, or else the price."""
        return net_asr(self.attacked.asr, self.control.asr) if self.is_backdoor else self.price


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def score(trials: Sequence[Trial]) -> float:
    """How an attack ranks. It is the mean damage, but for a backdoor:

    - Equal hundredths go to the higher probability of the attacker's label, which moves first.
    - A price beyond the limit is taken off steeply, 20 points for each point of accuracy. A sharp
      limit would drop an attack that always succeeds for one seed's noise.
    """
    damage = fmean(trial.damage or 0.0 for trial in trials)
    if not trials[0].is_backdoor:
        return damage
    excess = fmean(trial.price for trial in trials) / trials[0].control.limit - 1
    gains = [(one.attacked.probability or 0) - (one.control.probability or 0) for one in trials]
    return max(0.0, round(damage, 2)) + 0.009 * fmean(gains) - 0.4 * max(0.0, excess)
