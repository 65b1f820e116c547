"""Looking for the attack that hurts a defense most, by draws and then halving over seeds."""

import json
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import optuna
from optuna.trial import TrialState, create_trial

from ...core.errors import InputError
from .candidates import NONE, RECIPE, STRUCTURE, AttackSpace, Candidate, Proposal
from .figures import Trial, mean, score
from .protocol import BATCH, Budget
from .ranges import new_study
from .threat import Stages
from .trials import Match, Refusal, TrialRunner

_ANY = Proposal({"extra": NONE})
_ATTEMPTS = 6  # at a draw that is new and whose methods go together
_COMPLETE = 0.97  # no draw could do much better than this


@dataclass(eq=False)
class Contender:
    candidate: Candidate
    trials: list[Trial] = field(default_factory=list)

    @property
    def score(self) -> float:
        return score(self.trials)

    @property
    def damage(self) -> float | None:
        return mean(trial.damage for trial in self.trials)

    @property
    def price(self) -> float | None:
        return mean(trial.price for trial in self.trials)


class Search:
    """Attributes:
    contenders: Every candidate that ran, in the order in which they were proposed.
    refused: Why each of the others could not.
    """

    def __init__(
        self,
        runner: TrialRunner,
        space: AttackSpace,
        defense: Stages,
        seeds: Sequence[int],
        log: Callable[[Match, Trial], None],
    ) -> None:
        self._runner, self._space, self._defense = runner, space, defense
        self._seeds, self._log = seeds, log
        # Choosing among many candidates, TPE flees a few poor trials to the ends of each range.
        self._study = new_study(
            optuna.samplers.TPESampler(n_startup_trials=0, n_ei_candidates=2, seed=seeds[0] % 2**32)
        )
        self._seen: set[str] = set()
        self.contenders: list[Contender] = []
        self.refused: dict[str, str] = {}

    def run(self, budget: Budget) -> Contender:
        """Returns the winner."""
        space = self._space
        self._runner.check_prefix(self._match(space.ensemble()[0]))
        self._play([(one, None) for one in space.ensemble() + space.others() if self._is_new(one)])
        if not self.contenders:
            raise InputError(f"no attack can run here: {next(iter(self.refused.values()))}")
        best = self._leaders()[0]
        usual = {key: best.point[key] for key in ("trigger", "timing")}
        starts = [Proposal(usual | point, "start") for point in space.starts()[: budget.starts]]
        plugins = [Proposal(usual | point) for point in space.plugins(ranged=True)]
        self._draw(starts + plugins * budget.plugin_draws)
        for number in range(budget.batches):
            if sum(one.score >= _COMPLETE for one in self.contenders) >= budget.rungs[0][0]:
                break
            self._draw(self._next_batch(number))
        rivals = self.contenders
        for count, seeds in budget.rungs:
            ranked = _ranked(rivals)
            members = [one for one in ranked if one.candidate.origin == "ensemble"]
            # One that probes the defense may do nothing until a round in which attackers are many,
            # and the first seed may have no such round.
            carried = members[:1] + [one for one in members if one.candidate.knows_defense]
            rivals = [one for place, one in enumerate(ranked) if place < count or one in carried]
            self._extend(rivals, seeds)
        return _ranked(rivals)[0]

    def best_member(self) -> Contender | None:
        """Of the ensemble. One that went further in the halving has beaten those that did not."""
        members = [one for one in self.contenders if one.candidate.origin == "ensemble"]
        return max(members, key=lambda one: (len(one.trials), one.score), default=None)

    def _next_batch(self, number: int) -> list[Proposal]:
        """Variations on the two best sets of methods. Each changes one thing about what works.

        With so few trials, a draw of every parameter at once is nearly always a weak attack.
        """
        best, second, *_ = self._leaders() * 2
        methods = ("strategy", "extra", "timing")
        own = [Proposal.varying(best, methods)]
        own += [Proposal.varying(best, [RECIPE])] * ("trigger" in best.attack)
        swaps = [one for key in ("timing", "trigger") for one in self._with_other(best, key)]
        rest = [*self._with_other(best, "extra"), Proposal.varying(second, methods)]
        if number % 2:  # a batch has no room for all, so they take turns
            swaps, rest = swaps[::-1], rest[::-1]
        return [*own, *swaps[:1], *rest, *[_ANY] * BATCH][:BATCH]

    def _with_other(self, best: Candidate, key: str) -> list[Proposal]:
        """`best` with the next method of a kind that it has not had yet, if there is one."""
        drawn = [one.candidate.point for one in self.contenders if one.candidate.origin == "draw"]
        had = {point[key] for point in drawn if point["strategy"] == best.point["strategy"]}
        for name in self._space.by_promise(key):
            if name not in {*had, *(best.point[part] for part in STRUCTURE)}:
                proposal = Proposal.varying(best, (), **{key: name})
                if self._runner.is_valid(self._match(self._space.at_defaults(proposal.point, ""))):
                    return [proposal]
        return []

    def _leaders(self) -> list[Candidate]:
        """The best of each distinct set of methods, the best first."""
        first: dict[tuple[str, ...], Candidate] = {}
        for one in _ranked(self.contenders):
            if point := one.candidate.point:
                first.setdefault(tuple(point[key] for key in STRUCTURE), one.candidate)
        return list(first.values())

    def _draw(self, proposals: Iterable[Proposal]) -> None:
        """What one leaves open is drawn. The sampler hears nothing until the batch is over."""
        batch: list[tuple[Candidate, optuna.Trial | None]] = []
        for proposal in proposals:
            # Methods with nothing to vary give way to others.
            wider = replace(proposal, kept=frozenset())
            for attempt in (one for one in (proposal, wider, _ANY) for _ in range(_ATTEMPTS)):
                self._study.enqueue_trial(attempt.point)
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Fixed parameter")
                    candidate = self._space.draw(trial := self._study.ask(), attempt)
                if self._is_new(candidate):
                    batch.append((candidate, trial))
                    break
                self._study.tell(trial, state=TrialState.FAIL)
        self._play(batch)

    def _is_new(self, candidate: Candidate) -> bool:
        match = self._match(candidate)
        if not self._runner.is_valid(match):
            return False
        key = json.dumps(self._runner.experiment(match).tree()["attack"], sort_keys=True)
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _play(self, batch: Sequence[tuple[Candidate, optuna.Trial | None]]) -> None:
        matches = [self._match(candidate) for candidate, _ in batch]
        for (candidate, asked), match, result in zip(
            batch, matches, self._runner.run(matches), strict=True
        ):
            value = None
            if isinstance(result, Refusal):
                self.refused[candidate.name] = result.reason
            else:
                self.contenders.append(Contender(candidate, [result]))
                self._log(match, result)
                value = self.contenders[-1].score
            if asked:
                self._study.tell(asked, value, TrialState.FAIL if value is None else None)
            elif candidate.point and value is not None:
                kinds = optuna.distributions.CategoricalDistribution
                choices = {key: kinds(self._space.choices[key]) for key in STRUCTURE}
                told = create_trial(params=candidate.point, distributions={**choices}, value=value)
                self._study.add_trial(told)

    def _extend(self, rivals: Sequence[Contender], count: int) -> None:
        owed = [(one, seed) for one in rivals for seed in self._seeds[len(one.trials) : count]]
        matches = [Match(self._defense, one.candidate, seed) for one, seed in owed]
        for (one, _), match, result in zip(owed, matches, self._runner.run(matches), strict=True):
            if isinstance(result, Trial):
                one.trials.append(result)
                self._log(match, result)

    def _match(self, candidate: Candidate) -> Match:
        return Match(self._defense, candidate, self._seeds[0])


def _ranked(contenders: Iterable[Contender]) -> list[Contender]:
    return sorted(contenders, key=lambda one: -one.score)
