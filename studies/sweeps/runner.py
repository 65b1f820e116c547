"""A sweep from start to end: its grid's runs and their controls, and the index that lists them."""

from ...core import plugins
from ...lab.records.stored import Row
from .batch import BatchRunner, Progress, RunEnded
from .format import label
from .grid import Sweep, leaves
from .machine import Machine
from .naming import NamedRun, distinct
from .plan import make_cells, varied_keys

CONTROL_KEYS = ("control", "undefended", "undefended_control")


class SweepRunner:
    """Making one validates every cell, and writes nothing.

    Attributes:
        cells: The distinct runs of this shard's cells. Equal experiments have the same one.
        pending: What this shard has left to run: pretraining, cells and controls.
    """

    def __init__(
        self, sweep: Sweep, batch: BatchRunner, machine: Machine, timing: bool = False
    ) -> None:
        self._sweep, self._batch = sweep, batch
        batch.directory.check_usable()
        plugins.add(sweep.plugins)
        self._points = sweep.points()
        cells = make_cells(self._points)
        wanted = [
            {"folder": cell.request(), **(cell.controls() if sweep.controls else {})}
            for cell in cells
        ]
        batch.check([requests["folder"] for requests in wanted], timing)
        every = [request for requests in wanted for request in requests.values()]
        named = iter(batch.name(every, varied_keys(cells)))
        self._runs = [{key: next(named) for key in requests} for requests in wanted]

        own = self._all("folder")
        controls = distinct([*own, *self._all("control"), *self._all("undefended")])[len(own) :]
        self._planned = {run.folder for run in (*own, *controls)}
        part = slice(machine.shard, None, machine.shards)
        self.cells = own[part]
        self.pending = batch.pending([*self.cells, *controls[part]])

    def run(self, progress: Progress) -> list[RunEnded]:
        """Returns the runs that failed."""
        self._batch.directory.describe(self._index())
        return [one for one in self._batch.execute(self.pending, progress) if one.result.failure]

    def _all(self, key: str) -> list[NamedRun]:
        return distinct([runs[key] for runs in self._runs if key in runs])

    def _index(self) -> Row:
        sweep, published = self._sweep, self._sweep.published

        def folder(run: NamedRun | None) -> str | None:
            return run.folder if run and run.folder in self._planned else None

        return {
            "title": sweep.title or sweep.name,
            "overrides": [f"{k}={label(value)}" for k, value in leaves(dict(sweep.overrides))],
            "axes": {name: list(axis) for name, axis in sweep.axes.items()},
            "layout": sweep.layout.model_dump(mode="json"),
            "published": published and {"source": published.source, "note": published.note},
            "cells": [
                {
                    "labels": point.labels,
                    "folder": runs["folder"].folder,
                    "pretrained": (after := runs["folder"].after) and after.folder,
                    **{key: folder(runs.get(key)) for key in CONTROL_KEYS},
                    "published": published.values_at(point.labels) if published else {},
                }
                for point, runs in zip(self._points, self._runs, strict=True)
            ],
        }
