"""Choosing a defense's options before any attacker adapts to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import optuna

from ...defenses.registry import DEFENSES
from ...lab.records.stored import Row
from .candidates import Candidate
from .figures import Figures, Trial, score
from .protocol import Budget
from .ranges import draw, new_study, ranges_of
from .threat import Stages
from .trials import FEDAVG, Match, TrialRunner, required

Log = Callable[[Match, Trial], None]

DEFAULTS_LEAD = 0.02
"""Another setting must lower the worst case by more than this, which is about a seed's noise."""

_AT_ONCE = 3
_DRAWS = 50


@dataclass
class Tried:
    """One setting of the defense's options.

    Attributes:
        price: Of the defense with no attackers, against FedAvg.
        scores: Of the ensemble's members so far. They stop once it cannot be the best.
    """

    defense: Stages
    is_default: bool
    price: float
    qualifies: bool
    scores: dict[int, float] = field(default_factory=dict)

    @property
    def worst(self) -> float:
        return max([0.0, *self.scores.values()])

    def record(self) -> Row:
        worst = self.worst if self.scores else None
        return {"defense": list(self.defense), "price": self.price, "worst_at_least": worst}


def settings_of(defense: Stages, count: int, seed: int) -> list[Stages]:
    """The defense as given, and then draws. An option that was given stays as it is."""
    study, found = new_study(optuna.samplers.RandomSampler(seed % 2**32)), [defense]
    seen = [_in_full(defense)]
    for _ in range(_DRAWS * count):
        trial = study.ask()
        stages = [
            dict(stage)
            | {
                option: draw(trial, f"{place}.{option}", span)
                for option, span in ranges_of(DEFENSES.get(stage["name"])).items()
                if option not in stage
            }
            for place, stage in enumerate(defense)
        ]
        if len(found) == count or not trial.params:
            break
        if (whole := _in_full(stages)) and whole not in seen:
            seen.append(whole)
            found.append(stages)
    return found


def tune(
    runner: TrialRunner,
    defense: Stages,
    ensemble: Sequence[Candidate],
    budget: Budget,
    seeds: Sequence[int],
    log: Log,
) -> tuple[Stages, list[Tried]]:
    """Among the settings that keep FedAvg's accuracy, the one with the least worst case."""
    settings = settings_of(defense, budget.settings, seeds[0])
    if len(settings) == 1:
        return defense, []
    attacks = ensemble[: budget.tuning_attacks]
    runner.check_prefix(Match(defense, attacks[0], seeds[0]))
    tried = _priced(runner, settings, attacks[0], seeds)
    rivals = [one for one in tried if one.qualifies]
    if not rivals:
        return min(tried, key=lambda one: one.price).defense, tried

    def standing(one: Tried) -> tuple[float, bool, float]:
        return one.worst - DEFAULTS_LEAD * one.is_default, not one.is_default, one.price

    def strongest_left(one: Tried) -> int:
        left = [place for place in range(len(attacks)) if place not in one.scores]
        return max(left, key=lambda place: max(other.scores.get(place, 0) for other in rivals))

    # A worst case only grows with more attacks, so the first to lead with all of them has won.
    while len(rivals) > 1 and len(min(rivals, key=standing).scores) < len(attacks):
        finished = [standing(one) for one in rivals if len(one.scores) == len(attacks)]
        leaders = [one for one in sorted(rivals, key=standing) if len(one.scores) < len(attacks)]
        leaders = [one for one in leaders if all(standing(one) <= bar for bar in finished)]
        steps = [(one, strongest_left(one)) for one in leaders[:_AT_ONCE]]
        matches = [Match(one.defense, attacks[at], seed) for one, at in steps for seed in seeds]
        results = list(zip(matches, runner.run(matches), strict=True))
        for number, (one, place) in enumerate(steps):
            own = results[number * len(seeds) : (number + 1) * len(seeds)]
            trials = [(match, trial) for match, trial in own if isinstance(trial, Trial)]
            one.scores[place] = score([trial for _, trial in trials]) if trials else 0.0
            for pair in trials:
                log(*pair)
    return min(rivals, key=standing).defense, tried


def _priced(
    runner: TrialRunner, settings: Sequence[Stages], attack: Candidate, seeds: Sequence[int]
) -> list[Tried]:
    """Those that can run."""
    matches = [Match(one, attack, seed) for one in (FEDAVG, *settings) for seed in seeds]
    clean, count = runner.controls(matches), len(seeds)
    plain: list[Figures] = required(clean[: 2 * count])[:count]
    tried = []
    for place, setting in enumerate(settings, 1):
        own = [one for one in clean[place * count :][:count] if isinstance(one, Figures)]
        if len(own) == count:
            price = fmean(one.loss_from(other) for one, other in zip(own, plain, strict=True))
            tried.append(Tried(setting, place == 1, price, price <= plain[0].limit))
    return tried


def _in_full(defense: Stages) -> list[Row] | None:
    """With every option, or None if they do not go together."""
    try:
        return [DEFENSES.build(stage).spec() for stage in defense]
    except ValueError:
        return None
