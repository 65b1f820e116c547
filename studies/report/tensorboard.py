"""Rounds as TensorBoard events, for those who have installed that extra."""

import re
import time
from collections.abc import Iterator
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...lab.records.stored import Row, StoredRun
from .comparison.cells import Collection


def require() -> None:
    if find_spec("tensorboard") is None:
        raise InputError(
            "--tensorboard needs an optional extra. Install it with "
            "`pip install 'fedsiege[tensorboard]'`, or leave the flag out."
        )


class Events:
    """One run's events. They are written anew from its records, so no round appears twice."""

    def __init__(self, run: StoredRun, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for old in folder.glob("events.out.tfevents.*.fedsiege"):
            old.unlink()
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.fedsiege"
        opening = {"file_version": "brain.Event:2", "wall_time": _seconds(run.manifest["created"])}
        self._write([opening, *(_event(row, ended) for row, ended in round_times(run))])

    def add(self, row: Row) -> None:
        self._write([_event(row, time.time())])

    def _write(self, events: list[dict[str, Any]]) -> None:
        # TensorBoard's usual writer has a thread, which would run on a round's clock.
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        with self._path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(Event(**event).SerializeToString())


class Live:
    """A watcher of rounds, which keeps RUN/tensorboard up to date."""

    def __init__(self, out: Path) -> None:
        require()
        self._out = out
        self._events: Events | None = None

    def show(self, row: Row) -> None:
        if self._events:
            self._events.add(row)
        else:  # the row is in the records already
            self._events = Events(StoredRun(self._out), self._out / "tensorboard")


def export(collection: Collection, folder: Path) -> None:
    for place, cell in enumerate(collection.cells):
        if cell.run:
            name = ",".join(f"{axis}={value}" for axis, value in cell.labels.items())
            Events(cell.run, folder / f"{place}_{re.sub(r'[^A-Za-z0-9=,.+-]+', '_', name):.200}")


def round_times(run: StoredRun) -> Iterator[tuple[Row, float]]:
    """Each round, and its end by the run's own clock from the start or resumption before it."""
    starts = {
        event.get("after_round") or 0: _seconds(event["time"])
        for event in run.rows("events")
        if event["event"] in ("started", "resumed")
    }
    origin, elapsed = _seconds(run.manifest["created"]), 0.0
    for row in run.rows("rounds"):
        if (start := starts.get(row["round"] - 1)) is not None:
            origin = max(origin, start - elapsed)  # a simulated clock can be ahead of the wall's
        elapsed = row["elapsed_s"]
        yield row, origin + elapsed


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def _event(row: Row, ended: float) -> dict[str, Any]:
    values = [{"tag": tag, "simple_value": value} for tag, value in _numbers(row) if tag != "round"]
    return {"step": row["round"], "wall_time": ended, "summary": {"value": values}}


def _numbers(row: Row, prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}/")
        elif isinstance(value, int | float):
            yield f"{prefix}{name}", float(value)
