"""`sweep`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import RunError
from . import terminal
from .arguments import Cluster, Plugins, flag, load_plugins

if TYPE_CHECKING:
    from ..studies.sweeps.batch import RunEnded


def sweep(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SWEEP|PRESET|FILE] [KEY=VALUE ...]",
            help="A sweep or an experiment, and changes that apply to every cell.",
        ),
    ] = None,
    grid: Annotated[
        list[str] | None,
        typer.Option("--grid", metavar="AXIS=A,B,C", help="Add or replace an axis; repeatable."),
    ] = None,
    out: Annotated[Path | None, flag("out", "Its directory; ./runs/NAME if unset.", "DIR")] = None,
    dry_run: Annotated[
        bool, flag("dry-run", "Check and count the cells, estimate the time, and run none.")
    ] = False,
    jobs: Annotated[
        int | None, flag("jobs", "Untimed cells at once; one for each core or GPU if unset.", "N")
    ] = None,
    gpus: Annotated[str | None, flag("gpus", "Spread cells over these GPUs.", "0,1")] = None,
    shard: Annotated[str | None, flag("shard", "Run part I of N, counted from 0.", "I/N")] = None,
    cluster: Cluster = None,
    no_controls: Annotated[
        bool, flag("no-controls", "Leave out the runs that give net ASR and the FedAvg check.")
    ] = False,
    plugin: Plugins = None,
) -> None:
    """Run a grid of experiments. The same command skips finished cells and resumes the rest."""
    from ..studies.sweeps.grid import read_sweep
    from ..studies.sweeps.machine import Machine

    words, machine = list(words or ()), Machine.parse(jobs, gpus, shard, cluster)
    named = words and ("=" not in words[0] or Path(words[0]).exists())
    asked = read_sweep(words.pop(0) if named else None, words, grid or ())
    sizes = " x ".join(f"{len(axis)} {name}" for name, axis in asked.axes.items())
    print(f"{asked.name}: {len(asked.points())} cells ({sizes}).", flush=True)
    load_plugins(plugin)

    from ..studies.sweeps.batch import BatchRunner
    from ..studies.sweeps.runner import SweepRunner

    with BatchRunner(out or Path("runs", asked.name), machine) as batch:
        asked = replace(asked, controls=False) if no_controls else asked
        runner = SweepRunner(asked, batch, machine, timing=dry_run)
        left = {run.folder for run in runner.pending}
        cells = sum(run.folder in left for run in runner.cells)
        first = sum(run.kind == "pretrained" for run in runner.pending)
        print(
            f"All are valid. {f'Shard {shard} has' if shard else 'They are'} {len(runner.cells)} "
            f"distinct runs, of which {len(runner.cells) - cells} are finished. To run: {cells} "
            f"cells and {first} pretraining runs, with {len(left) - cells - first} controls, "
            f"{len(batch.slots)} at a time.",
            flush=True,
        )
        if dry_run:
            seconds = batch.seconds(runner.pending)
            print(
                f"Estimate: {seconds / 3600:.2f} hours ({seconds / 60:,.0f} min), from training "
                "and evaluation as timed here. Trigger searches and heavy defenses add to it."
            )
            return
        failed = runner.run(_show)

    from ..studies.report.writing import write_reports

    with batch.directory.turn():
        terminal.print_report(*write_reports([batch.directory.path]))
    if failed:
        raise RunError(
            f"{len(failed)} of the runs failed. See {batch.directory.log(failed[0].run.folder)} "
            "and the logs beside it. The same command tries them again."
        )


def _show(ended: "RunEnded") -> None:
    result = ended.result
    outcome = f"FAILED: {result.failure}" if result.failure else f"{result.seconds:.1f} s"
    print(f"[{ended.place}/{ended.total}] {ended.run.title}  {outcome}", flush=True)
