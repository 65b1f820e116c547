"""`audit`."""

import sys
import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import InputError, RunError
from . import caller, terminal
from .arguments import Cluster, Plugins, Words, experiment_words, flag, load_plugins

if TYPE_CHECKING:
    from ..lab.records.stored import Row
    from ..studies.sweeps.batch import RunEnded


def audit(
    words: Words = None,
    defense: Annotated[
        list[str] | None,
        typer.Option(
            metavar="D",
            help="A name, nnm+median or '{name: krum, f: 3}'; repeatable. The config's if unset.",
        ),
    ] = None,
    goal: Annotated[
        str | None,
        typer.Option(metavar="backdoor|untargeted", help="That of the config's attack if unset."),
    ] = None,
    budget: Annotated[
        str, typer.Option(metavar="quick|standard", help="How much to try; quick if unset.")
    ] = "quick",
    no_tuning: Annotated[bool, flag("no-tuning", "Audit each defense as it is given.")] = False,
    out: Annotated[
        Path | None, flag("out", "Its directory; one under ./runs if unset.", "DIR")
    ] = None,
    plugin: Plugins = None,
    jobs: Annotated[
        int | None, flag("jobs", "Trials at once; one for each core or GPU if unset.", "N")
    ] = None,
    dry_run: Annotated[
        bool, flag("dry-run", "Check the defenses, and estimate the time from a few rounds.")
    ] = False,
    cluster: Cluster = None,
) -> None:
    """Search for each defense's worst case. The same command continues after a stop."""
    from ..studies.sweeps.machine import Machine

    machine = Machine.parse(jobs, None, None, cluster)
    caller.end_with_caller()
    load_plugins(plugin)

    from ..studies.audit.auditor import Auditor
    from ..studies.audit.estimate import estimate
    from ..studies.audit.request import AuditRequest
    from ..studies.sweeps.batch import BatchRunner

    source, overrides = experiment_words(words)
    request = AuditRequest.read(source, overrides, defense or (), goal, budget, not no_tuning)
    directory, failures = request.directory(out), dict[str, RunError | InputError]()
    print(f"Threat model: {request.threat.words()}.")
    print(f"Goal: {request.threat.goal}. Budget: {budget}. Directory: {directory.path}", flush=True)
    with BatchRunner(directory.trials, machine) as batch:
        auditor = Auditor(request, directory, batch, _Progress())
        if missing := auditor.space.missing_members():
            print(f"Left out of the ensemble: {', '.join(missing)}. The report says why.")
        for name in () if dry_run else request.defenses:
            try:
                auditor.audit(name)
            except (RunError, InputError) as error:
                failures[name] = error
                print(f"{name}: FAILED, so it has no result.", flush=True)
    if dry_run:
        for name, stages in request.defenses.items():
            cost = estimate(request, auditor.space, stages, machine, directory.trials)
            print(f"Estimate for {name}: {cost.runs} runs, {cost.seconds / 60:,.1f} minutes.")
        return
    if len(failures) < len(request.defenses):
        from ..studies.audit.report import write_audit_report

        terminal.print_report(*write_audit_report([directory.path]))
        entries = directory.results()["defenses"]
        for name in [name for name in request.defenses if name not in failures]:
            print(f"To repeat on {name}: fedsiege run {directory.path / entries[name]['attack']}")
    if failures:
        reasons = " ".join(f"{name}: {error}" for name, error in failures.items())
        raise type(next(iter(failures.values())))(reasons)
    caller.tell(str(directory.path.absolute()))


class _Progress:
    """A line for each step and trial. A terminal also shows the run that ended last."""

    def __init__(self) -> None:
        self._began, self._runs = time.monotonic(), 0

    def step(self, words: str) -> None:
        self._print(f"[{timedelta(seconds=round(time.monotonic() - self._began))}] {words}")

    def run(self, ended: "RunEnded") -> None:
        self._runs += 1
        if sys.stdout.isatty():
            words = f"run {self._runs}, {ended.place} of {ended.total} in this batch"
            print(f"\r\x1b[K  {words}", end="", flush=True)
        elif ended.result.seconds >= 30:
            self._print(f"  [{ended.place}/{ended.total}] {ended.run.title}")

    def trial(self, row: "Row") -> None:
        name, key = ("net ASR", "net_asr") if "net_asr" in row else ("damage", "damage")
        value = "none" if row[key] is None else f"{row[key]:.3f}"
        against = f" on {row['options']}" * (row["step"] == "tuning")
        self._print(f"  seed {row['seed']}  {name} {value:>6}  {row['attack']}{against}")

    def _print(self, line: str) -> None:
        print("\r\x1b[K" * sys.stdout.isatty() + line, flush=True)
