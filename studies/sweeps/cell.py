"""One run of a sweep or an audit, as an executor's process carries it out."""

import logging
import os
import shutil
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import threadpoolctl
import torch

from ...core import plugins
from ...core.errors import FedsiegeError, InputError, RunError, Terminated
from ...lab.config.loading import validate
from ...lab.engines.choice import run_experiment
from ...lab.engines.hosting import Hosting
from ...lab.records.stored import Row, StoredRun
from ...lab.run.resuming import can_go_on
from ...server.listener import Network
from ..report import write_report
from .directory import SweepDirectory
from .locks import holding, machine_turn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CellSpec:
    """All that a process needs, as plain values. Paths are absolute.

    Attributes:
        tree: The experiment.
        is_pretraining: Whether other runs start from its checkpoint.
        alone: Whether it races real processes, and so needs a machine to itself.
    """

    directory: Path
    folder: str
    tree: dict[str, Any]
    plugin_hashes: dict[str, str]
    is_pretraining: bool = False
    on_gpu: bool = False
    alone: bool = False


@dataclass(frozen=True)
class CellResult:
    """`failure` is None if the run in `path` has finished.

    Attributes:
        refused: The failure is an `InputError`: these settings cannot run.
        seconds: 0 if it had finished before.
    """

    path: Path
    failure: str | None = None
    refused: bool = False
    seconds: float = 0

    @property
    def summary(self) -> Row:
        """Empty after a failure."""
        return {} if self.failure else StoredRun(self.path).summary


def run_cell(spec: CellSpec) -> CellResult:
    """Run or resume it, unless another process finishes it first. It takes this process over.

    Raises `RunError` if it was stopped from outside, so that another attempt may succeed.
    """
    directory, began = SweepDirectory(spec.directory), time.monotonic()
    failure, refused = None, False
    try:
        _write_to(directory.log(spec.folder))
        with holding(directory.lock(spec.folder)), machine_turn(spec.alone):
            began = time.monotonic()
            _carry_out(spec, directory)
    except Terminated:
        raise RunError("its process was stopped by SIGTERM.") from None
    except FedsiegeError as error:
        failure, refused = str(error), isinstance(error, InputError)
    except Exception as error:  # noqa: BLE001 - a plugin's bug must fail only its own cell
        traceback.print_exc()
        failure = f"{type(error).__name__}: {error}"
    return CellResult(spec.directory / spec.folder, failure, refused, time.monotonic() - began)


def _carry_out(spec: CellSpec, directory: SweepDirectory) -> None:
    out, tree = spec.directory / spec.folder, spec.tree
    if directory.is_finished(spec.folder) and (not spec.is_pretraining or can_go_on(out)):
        return
    directory.clear_failure(spec.folder)
    if can_go_on(out) and not directory.was_cut_off(spec.folder):
        tree = tree | {"init": _start_of(out, tree["init"])}
    elif (out / "summary.json").exists() or (out / "checkpoint" / "manifest.json").exists():
        log.warning("it cannot be continued, and is moved to %s", directory.set_aside(spec.folder))
    elif out.exists():
        shutil.rmtree(out)
    experiment = validate(tree, spec.folder)
    plugins.require(spec.plugin_hashes, experiment, holder="the sweep")
    # With one thread, no result depends on --jobs or on the machine's size.
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)
    run_experiment(experiment, out, True, Hosting(Network(), _show, write_report), lambda: None)


def _start_of(run: Path, asked: str | None) -> str | None:
    """The sweep's directory may have been moved, and a run with a checkpoint reads no `init`."""
    return asked and str(StoredRun(run).config["init"])


def _show(row: Row, last: int) -> None:
    print(f"round {row['round']}/{last}", flush=True)


def _write_to(path: Path) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    sys.stdout = sys.stderr = open(descriptor, "w", 1, "utf-8", "replace")  # noqa: SIM115
