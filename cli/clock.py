"""`overhead` and `replay`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import RunError
from . import caller
from .arguments import Out, Plugins, Resume, Words, experiment_words, load_plugins


def overhead(
    words: Words = None,
    attack: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            help="Triggers or strategies, such as static,a3fl+pgd, or a YAML mapping of `attack` "
            "keys. May be repeated. BackFed's six if unset.",
        ),
    ] = None,
    repeats: Annotated[int, typer.Option(metavar="N", help="Timed rounds of each kind.")] = 5,
    client: Annotated[int, typer.Option(metavar="N", help="Whose shard is trained on.")] = 0,
    out: Out = None,
    plugin: Plugins = None,
) -> None:
    """Measure what attacks cost in time, bytes and memory, as ratios to an honest client."""
    from ..lab.run.resuming import choose
    from ..studies.overhead import PAPER_ATTACKS, as_table, measure

    load_plugins(plugin)
    attacks = [
        name.strip()
        for given in attack or PAPER_ATTACKS
        for name in ([given] if re.match(r"\s*\{", given) else given.split(","))
    ]
    source, overrides = experiment_words(words)
    _, out = choose(source, overrides, out, resume=False)
    print(as_table(measure(source, overrides, attacks, client, repeats, out)))
    print(f"Figures: {out / 'overhead.csv'}")


def replay(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The run directory to repeat.")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE ...]",
            help="Such as clients.processes=2. Another defense makes it a counterfactual.",
        ),
    ] = None,
    out: Out = None,
    resume: Resume = False,
    plugin: Plugins = None,
) -> None:
    """Repeat a run from its recorded admissions, or ask what another defense makes of them."""
    from ..lab.engines.choice import run_experiment
    from ..lab.engines.hosting import Hosting
    from ..lab.run.replay import replay_overrides
    from ..lab.run.resuming import choose
    from ..studies.report import write_report
    from .progress import Progress, print_summary

    load_plugins(plugin)
    run = run.absolute()
    words = [*replay_overrides(run), *(overrides or ())]
    with Progress() as progress:
        hosting = Hosting(watcher=progress, reporter=write_report)
        experiment, out = choose(str(run), words, out, resume)
        stored = run_experiment(experiment, out, resume, hosting, caller.end_with_caller)
    print_summary(stored)
    if (replayed := stored.summary["replay"])["identical"] is False and not replayed.get("causes"):
        raise RunError(
            f"the replay's model is not the one in {run}, though both ran on the same versions and "
            "kind of CPU. Look for a changed plugin, another number of threads, or edited records."
        )
