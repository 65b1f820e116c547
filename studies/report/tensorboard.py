"""Rounds as TensorBoard events, for those who have installed that extra."""

import re
import time
from collections.abc import Iterator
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
        self._write([{"file_version": "brain.Event:2"}, *map(_event, run.rows("rounds"))])

    def add(self, row: Row) -> None:
        self._write([_event(row)])

    def _write(self, events: list[dict[str, Any]]) -> None:
        # TensorBoard's usual writer has a thread, which would run on a round's clock.
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        with self._path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(Event(wall_time=time.time(), **event).SerializeToString())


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


def _event(row: Row) -> dict[str, Any]:
    values = [{"tag": tag, "simple_value": value} for tag, value in _numbers(row) if tag != "round"]
    return {"step": row["round"], "summary": {"value": values}}


def _numbers(row: Row, prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}/")
        elif isinstance(value, int | float):
            yield f"{prefix}{name}", float(value)
