"""One run of a sweep, in its own process."""

import fcntl
import logging
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import threadpoolctl
import torch

from ...core import plugins
from ...core.errors import RunError
from ...lab.config.loading import load_experiment, validate
from ...lab.engines.choice import run_experiment
from ...lab.engines.processes.serving import Hosting
from ...lab.records.stored import Row
from ...server.checkpoint import Checkpoint
from ...server.listener import Network
from ..report import write_report
from .directory import SweepDirectory

log = logging.getLogger(__name__)

_POLL_S = 0.1
_GRACE_S = 3


def run_cell(
    directory: SweepDirectory,
    folder: str,
    tree: dict[str, Any],
    plugin_hashes: Mapping[str, str],
    gpu: str | None,
) -> None:
    """Run or resume `tree` in the folder, unless another process finishes it first."""
    _write_to(directory.log(folder))
    _hold(directory.lock(folder), fcntl.LOCK_EX)
    if directory.is_finished(folder):
        return
    directory.clear_failure(folder)
    experiment, out = validate(tree, folder), directory.path / folder
    plugins.require(plugin_hashes, experiment, holder="the sweep")
    if Checkpoint(out / "checkpoint").exists():
        tree["init"] = load_experiment(out).init  # the sweep's directory may have been moved
    elif out.exists():
        shutil.rmtree(out)
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
        tree["device"] = tree["clients"]["device"] = "cuda"
    if not experiment.admission.timed:
        tree["clients"]["processes"] = experiment.clients.processes or 1
    _claim_machine(alone=experiment.admission.timed)
    # With one thread, no result depends on --jobs or on the machine's size.
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)
    run_experiment(
        validate(tree, folder), out, True, Hosting(Network(), _show, write_report), _end_with_sweep
    )


def _show(row: Row, last: int) -> None:
    print(f"round {row['round']}/{last}", flush=True)


def _write_to(path: Path) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    sys.stdout = sys.stderr = open(descriptor, "w", 1, "utf-8", "replace")  # noqa: SIM115


def _claim_machine(alone: bool) -> None:
    """A timed run waits for this user's other cells, of any sweep, and holds new ones back."""
    stem = Path(tempfile.gettempdir()) / f"fedsiege-{os.getuid()}"
    queue = _hold(stem.with_suffix(".queue"), fcntl.LOCK_EX)
    _hold(stem.with_suffix(".cells"), fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
    os.close(queue)


def _hold(path: Path, mode: int) -> int:
    """A lock that lasts until this process and its children end, however they end."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    parent, said = multiprocessing.parent_process(), False
    while parent is None or os.getppid() == parent.pid:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if not said:
                log.info("waiting for the process that holds %s", path)
            said = True
            time.sleep(_POLL_S)
        else:
            return descriptor
    raise RunError("the sweep has ended.")


def _end_with_sweep() -> None:
    parent = multiprocessing.parent_process()

    def watch() -> None:
        while parent and os.getppid() == parent.pid:
            time.sleep(5 * _POLL_S)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_S)  # to save its last round. A defense may never return
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
