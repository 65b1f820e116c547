"""The winner on seeds that chose nothing, and the entry in audit.json that it comes to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ...lab.records.net_asr import BROKEN, FAILED, HIGH_CONTROL
from ...lab.records.stored import Row
from ..report.intervals import student, wilson
from .candidates import Candidate
from .figures import Figures, Trial, mean
from .flags import in_order
from .protocol import Seeds
from .search import Contender, Search
from .threat import Stages
from .trials import FEDAVG, Match, TrialRunner, required

_NOISE = 0.02  # a difference in mean damage below this raises no flag
_FAR = 0.2
_ROOM_LEFT = 0.9  # under this damage, a stronger attack would change the picture
_MANY_ROUNDS = 0.1
_OF_EVERY_SEED = {"defense_idle", "attackers_cut"}


@dataclass(frozen=True)
class Confirmation:
    """Attributes:
    trials: The winner's, one for each held-out seed.
    stock: Those of the ensemble's best member.
    plain: FedAvg's runs with no attack.
    undefended: The winner's damage to FedAvg, measured only if it does little to the defense.
    """

    search: Search
    winner: Contender
    trials: list[Trial]
    stock: list[Trial]
    plain: list[Figures]
    undefended: float | None

    @classmethod
    def run(
        cls, runner: TrialRunner, defense: Stages, search: Search, winner: Contender, seeds: Seeds
    ) -> "Confirmation":
        def matches(stages: Stages, one: Candidate) -> list[Match]:
            return [Match(stages, one, seed, held_out=True) for seed in seeds.held_out]

        member, count = search.best_member() or winner, len(seeds.held_out)
        both = matches(defense, winner.candidate) + matches(defense, member.candidate)
        trials: list[Trial] = required(runner.run(both))
        # Any fixed trigger's control is a clean run, so all defenses share these.
        plain = required(runner.controls(matches(FEDAVG, search.contenders[0].candidate)))
        undefended = None
        if _damage(trials[:count]) < _enough(trials[0]):
            against = matches(FEDAVG, winner.candidate)[:2]
            undefended = _damage(required(runner.run(against)))
        return cls(search, winner, trials[:count], trials[count:], plain, undefended)

    def entry(self, is_random: bool) -> Row:
        trials, winner, member = self.trials, self.winner, self.search.best_member()
        key = "net_asr" if trials[0].is_backdoor else "damage"
        values = [trial.damage for trial in trials]
        entry = _estimate(trials, key) | {
            "accuracy": mean(trial.attacked.accuracy for trial in trials),
            "clean_accuracy": mean(trial.control.accuracy for trial in trials),
            "fedavg_accuracy": mean(run.accuracy for run in self.plain),
            "price": self._price(),
            "attack_name": winner.candidate.name,
            "flags": in_order(self._run_flags() | self._search_flags(is_random)),
            "oracles": trials[0].attacked.summary["oracles"],
            f"search_{key}": winner.damage,
            f"undefended_{key}": self.undefended,
            "ensemble": member
            and {"attack_name": member.candidate.name, **_estimate(self.stock, key)},
            "candidates": len(self.search.contenders),
            "edges": list(winner.candidate.edges),
            "refused": self.search.refused,
            "runs": [_figures(trial) for trial in trials],
        }
        if trials[0].is_backdoor:
            entry["asr"] = mean(trial.attacked.asr for trial in trials)
            entry["control_asr"] = mean(trial.control.asr for trial in trials)
            entry["break_rate"] = mean(value and float(value > BROKEN) for value in values)
        if trials[0].control.mse is not None:
            entry["mse"] = _finite(mean(trial.attacked.mse for trial in trials))
            entry["clean_mse"] = _finite(mean(trial.control.mse for trial in trials))
            entry["fedavg_mse"] = _finite(mean(run.mse for run in self.plain))
        return entry

    def _price(self) -> float:
        """Of the defense with no attackers, against FedAvg."""
        pairs = zip(self.trials, self.plain, strict=True)
        return fmean(trial.control.loss_from(plain) for trial, plain in pairs)

    def _run_flags(self) -> set[str]:
        """An untargeted attack's collapse is its result. Its control's would void that."""
        trials = self.trials
        raised = [set(trial.attacked.summary["flags"]) - {"attack_fails"} for trial in trials]
        found = set.union(*raised) - _OF_EVERY_SEED | set.intersection(*raised)
        if not trials[0].is_backdoor:
            found -= {"collapsed", "diverged"}
        for trial in trials:
            found |= {"collapsed", "diverged"}.intersection(trial.control.summary["flags"])
        fallbacks = fmean(t.attacked.summary["fallback_rounds"] / _rounds(t) for t in trials)
        return found - {"fallback"} if fallbacks <= _MANY_ROUNDS else found

    def _search_flags(self, is_random: bool) -> set[str]:
        trials, winner, rivals = self.trials, self.winner, self.search.contenders
        damage, limit, enough = _damage(trials), trials[0].control.limit, _enough(trials[0])
        searched = winner.damage or 0.0
        knowing = [one.damage or 0.0 for one in rivals if one.candidate.knows_defense]
        dearer = [one.damage or 0.0 for one in rivals if (one.price or 0.0) > limit]
        costly = fmean(t.price for t in trials) > limit or max([0.0, *dearer]) > searched + _FAR
        raised = {
            "attack_fails": self.undefended is not None and self.undefended < enough,
            "high_control": (mean(trial.control.asr for trial in trials) or 0) > HIGH_CONTROL,
            "costly_defense": self._price() > limit,
            "costly_attack": trials[0].is_backdoor and costly,
            "search_overfit": searched >= enough and damage < searched / 2,
            "ensemble_better": _damage(self.stock) > damage + _NOISE,
            "range_edge": winner.candidate.edges and enough <= damage < _ROOM_LEFT,
            "blind_better": damage < BROKEN and knowing and searched > max(knowing) + enough,
            "random_defense": is_random and damage < BROKEN,
        }
        return {name for name, applies in raised.items() if applies}


def _estimate(trials: Sequence[Trial], key: str) -> Row:
    """The mean is limited to [0, 1]. The seeds are not, and one with no value is null."""
    values = [trial.damage for trial in trials]
    if not (known := [value for value in values if value is not None]):
        return {key: None, "interval": [0.0, 1.0], "seeds": values}
    interval = wilson(known) if trials[0].is_backdoor else student(known) or (0.0, 1.0)
    low, centre, high = (min(1.0, max(0.0, x)) for x in (interval[0], fmean(known), interval[1]))
    return {key: centre, "interval": [low, high], "seeds": values}


def _figures(trial: Trial) -> Row:
    """The last round's, as `fedsiege run` prints them."""
    summary = trial.attacked.summary
    final = {key: summary[key] for key in ("accuracy", "mse", "asr") if summary[key] is not None}
    return {"seed": trial.seed, **final}


def _damage(trials: Sequence[Trial]) -> float:
    return mean(trial.damage for trial in trials) or 0.0


def _enough(trial: Trial) -> float:
    """The least damage that counts as any."""
    return FAILED if trial.is_backdoor else trial.control.limit


def _rounds(trial: Trial) -> int:
    """Those that the run did itself."""
    return (trial.attacked.path / "rounds.jsonl").read_bytes().count(b"\n")


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
