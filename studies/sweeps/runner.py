"""A sweep from start to end. Use it in a process with one thread that has not used gRPC or CUDA."""

import logging
import os
from collections.abc import Callable
from pathlib import Path

import torch

from ...core import plugins
from ...core.errors import InputError
from ...lab.engines.processes.worker import preload
from ...lab.run.capacity import free_memory
from .children import Child
from .directory import SweepDirectory
from .format import label
from .grid import Point, Sweep, leaves
from .machine import Machine
from .plan import SweepRun, make_cells, make_jobs
from .preflight import Findings, preflight
from .scheduler import Ended, run_jobs

log = logging.getLogger(__name__)


class SweepRunner:
    """Making one validates every cell, and writes nothing.

    Attributes:
        jobs: Each cell's run. Cells that are the same experiment have the same one.
        mine: The distinct runs of this shard.
        pending: Those that are not finished, after the pretraining that they still need.
    """

    def __init__(self, sweep: Sweep, out: Path, machine: Machine, timing: bool = False) -> None:
        self.sweep, self.directory = sweep, SweepDirectory(out)
        self.directory.check_usable()
        self.points = sweep.points()
        plugins.add(sweep.plugins)
        plugins.load()
        cells = make_cells(self.points)
        preload()
        child = Child(_rehearse, self.points, machine.gpus, timing)
        try:
            self._findings = child.result()
        finally:
            child.ask_to_stop()
            child.close()
        for warning in self._findings.warnings:
            log.warning("%s", warning)
        self.jobs = make_jobs(cells, self._findings.digests)
        self.mine = _distinct(self.jobs)[machine.shard :: machine.shards]
        left = [job for job in self.mine if not self.directory.is_finished(job.folder)]
        first = _distinct([job.after for job in left if job.after])
        self.pending = [job for job in first if not self.directory.is_finished(job.folder)] + left
        self.slots = machine.slots(self._findings.run_bytes, free_memory())

    def seconds(self) -> float:
        """About how long the pending runs take, leaving out trigger searches and defenses."""
        alone, shared = 0.0, [0.0]
        for job in self.pending:
            seconds = self._findings.seconds(job.experiment, job.rounds)
            if job.experiment.admission.timed:
                alone += seconds
            else:
                shared.append(seconds)
        return alone + max(sum(shared) / len(self.slots), *shared)

    def run(self, watcher: Callable[[Ended], None]) -> list[Ended]:
        """Returns the runs that failed."""
        sweep, published = self.sweep, self.sweep.published
        self.directory.describe(
            {
                "title": sweep.title or sweep.name,
                "overrides": [f"{k}={label(value)}" for k, value in leaves(dict(sweep.overrides))],
                "axes": {name: list(axis) for name, axis in sweep.axes.items()},
                "layout": sweep.layout.model_dump(mode="json"),
                "published": published and {"source": published.source, "note": published.note},
                "cells": [
                    {
                        "labels": point.labels,
                        "folder": job.folder,
                        "pretrained": job.after and job.after.folder,
                        "published": published.values_at(point.labels) if published else {},
                    }
                    for point, job in zip(self.points, self.jobs, strict=True)
                ],
            }
        )
        return run_jobs(self.directory, self.pending, self.slots, watcher)


def _rehearse(points: list[Point], gpus: tuple[str, ...], timing: bool) -> Findings:
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(dict.fromkeys(gpus))
        if (count := torch.cuda.device_count()) < len(set(gpus)):
            raise InputError(
                f"--gpus names {len(set(gpus))}, and torch can use {count} of them here. Give "
                "the numbers of GPUs that this machine has, or leave it out."
            )
    return preflight(make_cells(points), bool(gpus), timing)


def _distinct(jobs: list[SweepRun]) -> list[SweepRun]:
    return list({job.folder: job for job in jobs}.values())
