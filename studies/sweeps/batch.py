"""Running experiments into one directory, a batch at a time.

    with BatchRunner(Path("runs/search"), Machine(jobs=2)) as runner:
        while candidates := choose_more():
            results = runner.run([RunRequest(title, experiment) for ... in candidates], show)

Each run goes into a folder that is named by what decides its result. A finished one is not run
again, and an interrupted one resumes, so asking for the same batches again continues the work. Use
it in the main thread of a process that has not used gRPC or CUDA.
"""

import logging
import signal
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Self, TypeVar

from ...core import plugins
from ...core.errors import RunError, Terminated
from ...lab.config.overrides import apply
from ...lab.engines.processes.worker import preload
from ...lab.records.damage import find_damage
from ...lab.run.resuming import can_go_on
from .cell import CellResult, CellSpec
from .directory import SweepDirectory
from .machine import Machine
from .naming import NamedRun, RunRequest, distinct, files_key, name_runs
from .preflight import Findings, preflight, wants_gpu
from .workers import LocalPool, Workers

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class RunEnded:
    """A run that is over, as the `place`th of the `total` that its batch had left to run."""

    run: NamedRun
    result: CellResult
    place: int
    total: int


Progress = Callable[[RunEnded], None]


class BatchRunner:
    """Leaving its `with` block, as Ctrl-C and SIGTERM do, stops the runs that are under way.

    Plugins are those that this process has loaded. An experiment that leaves `engine` unset is
    simulated, unless a clock decides it.
    """

    def __init__(self, out: Path, machine: Machine) -> None:
        self.directory, self._machine = SweepDirectory(out), machine
        self._findings, self._seen = Findings(), set[str]()
        plugins.load()
        preload()
        self._workers = _workers_of(machine)

    def __enter__(self) -> Self:
        self._on_sigterm = signal.signal(signal.SIGTERM, _stop)
        return self

    def __exit__(self, *error: object) -> None:
        signal.signal(signal.SIGTERM, self._on_sigterm)
        self._workers.close()

    def run(
        self, requests: Sequence[RunRequest], progress: Progress = lambda ended: None
    ) -> list[CellResult]:
        """A result for each request, in order. A run that fails stops no other."""
        runs = self.name(requests)
        ended = {one.run.folder: one.result for one in self.execute(self.pending(runs), progress)}
        return [ended.get(run.folder) or CellResult(self._path(run)) for run in runs]

    def call(self, work: Callable[[], T]) -> T:
        """Call it where the runs are, in a process of its own and with no GPU. It must pickle."""
        return self._workers.call(work, wants_gpu=False)

    def check(self, requests: Sequence[RunRequest], timing: bool = False) -> None:
        """Build each one's parts, and raise `InputError` for the first that cannot start.

        With `timing`, it also measures what `seconds` needs. It writes nothing.
        """
        trees = [
            (one.title, experiment.tree())
            for one in requests
            for experiment in filter(None, (one.experiment, one.pretraining))
        ]
        known, gpus = set(self._findings.warnings), self._machine.gpus
        self._findings = self._workers.call(
            partial(preflight, trees, self._findings, gpus, timing),
            any(wants_gpu(one.experiment) for one in requests),
        )
        self._seen |= {_needs(one) for one in requests}
        for warning in [one for one in self._findings.warnings if one not in known]:
            log.warning("%s", warning)

    def name(self, requests: Sequence[RunRequest], counted: Collection[str] = ()) -> list[NamedRun]:
        """Each one's folder. The first request on any data is checked, to learn its digest."""
        new = {_needs(one): one for one in reversed(requests) if _needs(one) not in self._seen}
        if new:
            self.check(list(new.values()))
        return name_runs(requests, self.directory.path, self._findings.digests, counted)

    def pending(self, runs: Sequence[NamedRun]) -> list[NamedRun]:
        """Those that are not finished, after the pretraining that they still need."""
        left = [run for run in distinct(runs) if not self.directory.is_finished(run.folder)]
        return [
            run
            for run in distinct([run.after for run in left if run.after])
            if not (self.directory.is_finished(run.folder) and can_go_on(self._path(run)))
        ] + left

    @property
    def slots(self) -> list[str | None]:
        """An entry for each run at a time, which holds its GPU if it has one."""
        return self._workers.slots(self._findings)

    def seconds(self, runs: Sequence[NamedRun]) -> float:
        """About how long they take, without trigger searches and defenses. `check` them first."""
        alone, shared = 0.0, [0.0]
        for run in runs:
            seconds = self._findings.seconds(run.experiment, run.rounds)
            if run.experiment.races_processes:
                alone += seconds
            else:
                shared.append(seconds)
        return alone + max(sum(shared) / len(self.slots), *shared)

    def execute(self, pending: Sequence[NamedRun], progress: Progress) -> list[RunEnded]:
        """Run what `pending` gave, and return the runs in the order in which they ended."""
        self.directory.prepare()
        for run in pending:
            path = self._path(run)
            if (path / "summary.json").exists() and (damage := find_damage(path)):
                log.warning("%s Its run is repaired or done again.", damage)
        if pending:
            out, inputs = self.directory.path.absolute(), _inputs(pending)
            self._workers.prepare(self._findings, out, inputs)
        ended: dict[str, RunEnded] = {}
        for _, wave in groupby(sorted(pending, key=_wave), _wave):
            for run, result in self._results(list(wave), ended):
                if result.failure:
                    self.directory.fail(run.folder, result.failure)
                ended[run.folder] = RunEnded(run, result, len(ended) + 1, len(pending))
                progress(ended[run.folder])
        return list(ended.values())

    def _results(
        self, runs: Sequence[NamedRun], ended: Mapping[str, RunEnded]
    ) -> Iterator[tuple[NamedRun, CellResult]]:
        started = {}
        for run in runs:
            before = run.after and ended.get(run.after.folder)
            if before and (failure := before.result.failure):
                yield run, CellResult(self._path(run), f"its pretraining failed: {failure}")
            else:
                started[self._workers.start(self._spec(run))] = run
        for future in as_completed(started):
            run = started[future]
            try:
                yield run, future.result()
            except RunError as error:
                yield run, CellResult(self._path(run), str(error))
            except BrokenExecutor:
                raise RunError(
                    "a process that starts runs was ended. The same command continues from here."
                ) from None

    def _spec(self, run: NamedRun) -> CellSpec:
        experiment, changes = run.experiment, dict[str, Any]()
        if run.after:
            changes["init"] = str(self._path(run.after))
        if not experiment.timed:
            changes["clients.processes"] = experiment.clients.processes or 1
            if "engine" not in experiment.model_fields_set:
                changes["engine"] = "simulated"
        on_gpu = bool(self._machine.gpus or self._findings.gpus and wants_gpu(experiment))
        if self._machine.gpus:
            changes |= {"device": "cuda", "clients.device": "cuda"}
        elif on_gpu:
            changes["device"] = "cpu" if experiment.device == "cpu" else "cuda"
            changes["clients.device"] = "cpu" if experiment.clients.device == ("cpu",) else "cuda"
        elif experiment.device == "auto":  # or a run for each core would open the first GPU
            changes["device"] = "cpu"
        return CellSpec(
            self.directory.path.absolute(),
            run.folder,
            apply(experiment.tree(), changes),
            plugins.hashes(experiment),
            run.kind == "pretrained",
            on_gpu,
            experiment.races_processes,
        )

    def _path(self, run: NamedRun) -> Path:
        return (self.directory.path / run.folder).absolute()


def _needs(request: RunRequest) -> str:
    both = filter(None, (request.experiment, request.pretraining))
    return " ".join(f"{files_key(experiment)} {wants_gpu(experiment)}" for experiment in both)


def _wave(run: NamedRun) -> tuple[bool, bool]:
    """Pretraining is first. Those that need a whole machine are last, so as to hold up no other."""
    return run.kind != "pretrained", run.experiment.races_processes


def _inputs(runs: Sequence[NamedRun]) -> list[Path]:
    settings = [run.experiment for run in runs]
    paths = {path for one in settings for path in (one.task.path, one.init, one.costs) if path}
    return sorted(filter(Path.exists, map(Path, paths)))


def _workers_of(machine: Machine) -> Workers:
    if machine.cluster is None:
        return LocalPool(machine)
    from .ray_workers import RayWorkers

    return RayWorkers(machine)


def _stop(number: int, frame: Any) -> None:
    raise Terminated("stopped by SIGTERM. The same command continues from here.")
