"""An audit from start to end: for each defense, tune, search, confirm and store."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from ...core import plugins
from ...core.errors import InputError
from ...lab.config.yaml_text import dump_yaml
from ...lab.records.stored import Row
from ..sweeps.batch import BatchRunner, RunEnded
from ..sweeps.format import label
from .candidates import AttackSpace, Candidate
from .confirmation import Confirmation
from .directory import AuditDirectory
from .figures import Trial, score
from .request import AuditRequest
from .search import Search
from .survey import take_survey
from .threat import Stages
from .trials import Match, TrialRunner
from .tuning import Tried, tune


class Progress(Protocol):
    def step(self, words: str) -> None: ...

    def run(self, ended: RunEnded) -> None: ...

    def trial(self, row: Row) -> None:
        """Is shown each line of the search's log."""


class Auditor:
    """Making one checks that every defense can run, and writes nothing."""

    def __init__(
        self,
        request: AuditRequest,
        directory: AuditDirectory,
        batch: BatchRunner,
        progress: Progress,
    ) -> None:
        self._request, self._directory, self._progress = request, directory, progress
        threat, seeds = request.threat, request.seeds
        survey = batch.call(partial(take_survey, threat, request.defenses))
        self.space = AttackSpace(threat, survey)
        if not (ensemble := self.space.ensemble()):
            raise InputError(f"cannot audit: {next(iter(survey.skipped.values()))}")
        self._runner = TrialRunner(threat, batch, progress.run)
        stages = request.defenses.values()
        self._runner.check([Match(one, ensemble[0], seeds.held_out[0], True) for one in stages])

    def audit(self, name: str) -> Row:
        """Returns the defense's entry. Its earlier one goes first, so a failure leaves none."""
        request, directory, runner = self._request, self._directory, self._runner
        seeds, rows = request.seeds, list[Row]()
        about = request.about() | {"skipped": self.space.survey.skipped}
        directory.begin(request.setting())
        directory.store(name, about, None, [])

        def log(step: str, match: Match, trial: Trial) -> None:
            rows.append(_row(name, step, match, trial))
            self._progress.trial(rows[-1])

        try:
            defense, tried = self._tuned(name, partial(log, "tuning"))
            self._progress.step(f"{name}: searching for an attack on {label(list(defense))}")
            search = Search(runner, self.space, defense, seeds.search, partial(log, "search"))
            winner = search.run(request.budget)
        finally:
            directory.store(name, about, None, rows)
        self._progress.step(
            f"{name}: confirming {winner.candidate.name} on {len(seeds.held_out)} held-out seeds"
        )
        confirmed = Confirmation.run(runner, defense, search, winner, seeds)
        entry = confirmed.entry(is_random=name in self.space.survey.random_defenses)
        first = entry["runs"][0]
        entry["attack"] = directory.store_attack(
            name, "", self._config(defense, winner.candidate, first)
        )
        if (member := search.best_member()) and "ensemble_better" in entry["flags"]:
            text = self._config(defense, member.candidate, {"seed": first["seed"]})
            entry["ensemble"]["attack"] = directory.store_attack(name, ".ensemble", text)
        entry |= {"defense": list(defense), "tuning": [one.record() for one in tried]}
        directory.store(name, about, entry, rows)
        return entry

    def _tuned(self, name: str, log: Callable[[Match, Trial], None]) -> tuple[Stages, list[Tried]]:
        request, defense = self._request, self._request.defenses[name]
        if not request.tunes:
            return defense, []
        self._progress.step(f"{name}: tuning")
        attacks, seeds = self.space.ensemble(), request.seeds.tuning
        return tune(self._runner, defense, attacks, request.budget, seeds, log)

    def _config(self, defense: Stages, candidate: Candidate, final: Row) -> str:
        """An ordinary experiment, hosted as the audited config would be."""
        trial = self._runner.experiment(Match(defense, candidate, final["seed"], held_out=True))
        given = self._request.threat.config.tree()
        tree = trial.tree() | {key: given[key] for key in ("engine", "checkpoint_every", "report")}
        notes = [f"The audit's attack on {label(list(defense))}: {candidate.name}."]
        if ends := [f"{key} {value:.3g}" for key, value in final.items() if key != "seed"]:
            how = "In the simulation" if trial.timed else "Under `fedsiege run`"
            notes.append(f"{how}, it ends with {', '.join(ends)}.")
        seeds = ", ".join(map(str, self._request.seeds.held_out))
        notes.append(f"The held-out seeds are {seeds}. attack.control=true gives the control.")
        if methods := plugins.hashes(trial):
            notes.append(f"It needs --plugin for {', '.join(methods)}.")
        comment = "".join(f"# {' '.join(note.split())}\n" for note in notes)
        return comment + dump_yaml(tree)


def _row(name: str, step: str, match: Match, trial: Trial) -> Row:
    return {
        "defense": name,
        "step": step,
        "seed": match.seed,
        "options": label(list(match.defense)),
        "attack": match.candidate.name,
        "origin": match.candidate.origin,
        "net_asr" if trial.is_backdoor else "damage": trial.damage,
        "price": trial.price,
        "score": score([trial]),
        "run": "/".join(trial.attacked.path.parts[-3:]),
    }
