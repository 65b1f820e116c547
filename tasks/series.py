"""From each site's readings to forecasting samples.

A sample is a window of rows and the `horizon` rows after it. A site's samples fall in time order
into three parts, which share no forecast row: the clients', the server's, and the test.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field

from ..core.errors import InputError
from ..core.task import Scaling, Shard, TaskInfo
from .base import Samples, Source

Rows = NDArray[np.float64]
Starts = NDArray[np.int64]

_MOST_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Series:
    """Readings in their original units.

    Attributes:
        sites: For each site, evenly spaced rows with a value for each column. NaN is a gap.
        targets: The columns that are forecast.
        tests: For each site that comes with a test set of its own, which rows are of it.
    """

    columns: tuple[str, ...]
    targets: tuple[str, ...]
    sites: dict[str, Rows]
    notes: tuple[str, ...] = ()
    tests: dict[str, NDArray[np.bool_]] = field(default_factory=dict)


class Parts(NamedTuple):
    """The first row of each of a site's samples."""

    train: Starts
    root: Starts
    test: Starts


class SeriesSource(Source):
    """A forecasting dataset."""

    scaling: ClassVar[Literal["min_max", "standard"]] = "standard"

    window: int = Field(10, ge=1, le=10**6, description="Rows that a forecast is made from.")
    horizon: int = Field(1, ge=1, le=10**6, description="Rows that are forecast.")
    stride: int = Field(1, ge=1, le=10**6, description="Rows from one sample to the next.")
    season: int = Field(1, ge=1, description="The persistence baseline repeats this many rows.")
    held: int = Field(240, ge=0, description="Most samples of a site that the server holds.")

    def default_model(self) -> str:
        return "rnn"

    def default_partition(self, path: str | None) -> str:
        return "natural"

    @abstractmethod
    def series(self, path: Path | None) -> Series:
        """The readings at `path`, or in a download, before any scaling."""

    def bridge(self, rows: Rows) -> Rows:
        """The rows as a window sees them. What fills a gap here is never a target."""
        return rows

    def divide(self, starts: Starts, rows: Rows) -> Parts:
        """80% of a site's samples train. The server's come from the next 10%, and the rest test."""
        train = starts[: len(starts) * 8 // 10]
        later = self.after(train, starts)
        root = later[: len(later) // 2]
        return Parts(train, root, self.after(root, later))

    def hold(self, candidates: Sequence[Starts]) -> list[Starts]:
        """Which of each site's candidates the server holds."""
        return [starts[: self.held] for starts in candidates]

    def after(self, earlier: Starts, starts: Starts) -> Starts:
        """The samples that forecast only rows past those that the earlier ones do."""
        return starts[starts >= earlier[-1] + self.horizon] if len(earlier) else starts

    def cut(self, series: Series) -> Samples:
        if self.season > self.window:
            raise InputError(
                f"task.dataset: season={self.season} is longer than window={self.window}, and the "
                "baseline can only repeat rows of the window. Lower season, or raise window."
            )
        outputs = [series.columns.index(name) for name in series.targets]
        sites: dict[str, tuple[Rows, Parts]] = {}
        for name, readings in series.sites.items():
            rows = self.bridge(readings)
            starts, tests = self._starts(rows, readings[:, outputs]), series.tests.get(name)
            parts = self.divide(starts, rows) if tests is None else self._beside(starts, tests)
            if len(parts.train) and len(parts.test):
                sites[name] = rows, parts
        notes = (*series.notes, *self._check(series, sites))
        scalings = [self._scaling(rows, parts.train) for rows, parts in sites.values()]
        scaled = [
            torch.from_numpy((rows - scaling.offset) / scaling.scale).float()
            for (rows, _), scaling in zip(sites.values(), scalings, strict=True)
        ]
        info = TaskInfo(
            dataset=self.name,
            kind="forecasting",
            modality="series",
            input_shape=(self.window, len(series.columns)),
            target_shape=(self.horizon, len(outputs)),
            feature_names=series.columns,
            target_features=tuple(outputs),
            scalings=tuple(scalings),
            season=self.season,
            group_names=tuple(sites),
        )
        train, root, test = zip(*(parts for _, parts in sites.values()), strict=True)
        shards = [self._gather(scaled, part, outputs) for part in (train, test, self.hold(root))]
        return Samples(info, shards[0], shards[1], shards[2], notes=notes)

    def _beside(self, starts: Starts, tests: NDArray[np.bool_]) -> Parts:
        """The test forecasts the test rows. Of the samples with no such row, 90% train."""
        before = np.concatenate([[0], tests.cumsum()])
        middles, ends = starts + self.window, starts + self.window + self.horizon
        others = starts[before[ends] == before[starts]]
        train = others[: len(others) * 9 // 10]
        test = starts[before[ends] - before[middles] == self.horizon]
        return Parts(train, self.after(train, others), test)

    def _starts(self, rows: Rows, targets: Rows) -> Starts:
        """Every sample with no gap in its window or in what it forecasts."""
        starts = np.arange(0, len(rows) - self.window - self.horizon + 1, self.stride)
        middles = starts + self.window
        in_rows, in_targets = (
            np.concatenate([[0], np.isnan(table).any(axis=1).cumsum()]) for table in (rows, targets)
        )
        whole = (in_rows[starts] == in_rows[middles]) & (
            in_targets[middles] == in_targets[middles + self.horizon]
        )
        return starts[np.flatnonzero(whole)]

    def _check(self, series: Series, sites: dict[str, tuple[Rows, Parts]]) -> list[str]:
        need = f"{self.window + self.horizon} rows without a gap (window plus horizon)"
        if not sites:
            longest = max((len(rows) for rows in series.sites.values()), default=0)
            raise InputError(
                f"task.dataset: a sample needs {need}, and no site has enough of them to train "
                f"and test; the longest has {longest:,} rows. Lower window or horizon, leave out "
                "columns that are mostly empty, or give more data."
            )
        count = sum(len(starts) for _, parts in sites.values() for starts in parts)
        size = 4 * count * (self.window * len(series.columns) + self.horizon * len(series.targets))
        if size > _MOST_BYTES:
            raise InputError(
                f"task.dataset: {count:,} samples would take {size / 2**30:.1f} GiB, and the limit "
                f"is {_MOST_BYTES >> 30} GiB. Raise stride, or lower window."
            )
        if not (short := [name for name in series.sites if name not in sites]):
            return []
        listed = ", ".join(f"{name!r:.60}" for name in short[:5]) + (
            ", ..." if len(short) > 5 else ""
        )
        return [f"{len(short)} of the sites are left out for too few runs of {need}: {listed}"]

    def _scaling(self, rows: Rows, train: Starts) -> Scaling:
        edges = np.zeros(len(rows) + 1, dtype=np.int64)
        edges[train] += 1
        edges[train + self.window + self.horizon] -= 1
        seen = rows[edges.cumsum()[:-1] > 0]
        low, high = np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)
        offset, scale = low, high - low
        if self.scaling == "standard":
            offset, scale = np.nanmean(seen, axis=0), np.nanstd(seen, axis=0)
        # No epsilon: some real columns are as small as 1e-8 throughout.
        return Scaling(offset=offset.tolist(), scale=np.where(high > low, scale, 1).tolist())

    def _gather(
        self, sites: Sequence[torch.Tensor], part: Sequence[Starts], outputs: list[int]
    ) -> Shard:
        counts = [len(starts) for starts in part]
        inputs = torch.empty(sum(counts), self.window, sites[0].shape[1])
        targets = torch.empty(sum(counts), self.horizon, len(outputs))
        places = zip(inputs.split(counts), targets.split(counts), strict=True)
        for rows, starts, (windows, futures) in zip(sites, part, places, strict=True):
            first = torch.from_numpy(starts)
            torch.index_select(rows.unfold(0, self.window, 1).mT, 0, first, out=windows)
            ahead = rows[self.window :, outputs].unfold(0, self.horizon, 1).mT
            torch.index_select(ahead, 0, first, out=futures)
        return Shard(inputs, targets, torch.repeat_interleave(torch.tensor(counts)))
