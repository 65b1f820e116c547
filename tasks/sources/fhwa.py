"""Hourly road traffic counts, published by the US Federal Highway Administration.

Each direction and lane of a station is a site. As in FedSTL (An et al., AAAI 2024), five days
forecast the sixth. Unlike there, no gap is filled, and scaling sees only the training days.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ...core.errors import InputError
from ...core.options import Neutral
from ..base import Samples
from ..files.download import Download
from ..files.store import Store
from ..registry import dataset
from ..series import Rows, Series, SeriesSource, Starts
from ._files import FileSource

if TYPE_CHECKING:
    import pandas as pd

_URL = "https://www.fhwa.dot.gov/policyinformation/tables/tmasdata"
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)


@dataset("fhwa")
class Fhwa(FileSource, SeriesSource):
    """Vehicles an hour at US counting stations."""

    method_defaults: ClassVar[dict[str, dict[str, Any]]] = {
        name: {"hidden": 16, "layers": 2, "span": 96} for name in ("rnn", "gru", "lstm")
    }

    window: int = Field(120, ge=1, le=10**6, description="Hours that a forecast is made from.")
    horizon: int = Field(24, ge=1, le=10**6, description="Hours that are forecast.")
    stride: int = Field(24, ge=1, le=10**6, description="Hours from one sample to the next.")
    season: int = Field(24, ge=1, description="The persistence baseline repeats this many hours.")
    held: int = Field(256, ge=0, description="Samples that the server holds, of all sites.")
    sites: int = Field(1000, ge=1, description="Keep this many: those with most complete days.")
    by_state: Annotated[bool, Neutral(False)] = Field(
        False, description="Take the sites from each state in turn, so that all states have some."
    )
    states: tuple[Annotated[str, Field(pattern="^[A-Za-z]{2}$")], ...] = Field(
        (), description="Read only these states' files, such as [CT, NY]. All if empty."
    )
    year: int | None = Field(
        None, ge=2011, le=2099, description="Keep only this year. A download is 2016 if unset."
    )
    months: tuple[Annotated[int, Field(ge=1, le=12)], ...] = Field(
        tuple(range(1, 13)), min_length=1, description="Keep, and download, only these months."
    )

    def downloads(self) -> list[Download]:
        year = self.year or 2016
        months = (_MONTHS[month - 1][: None if year == 2011 else 3] for month in self.months)
        kind = "tmas" if year == 2012 else "ccs_data"
        return [Download(f"{_URL}/{year}/{month}_{year}_{kind}.zip", None) for month in months]

    def parse(self, store: Store) -> Samples:
        return self.cut(self._read(store))

    def series(self, path: Path | None) -> Series:
        with self.locate(path) as store:
            return self._read(store)

    def hold(self, candidates: Sequence[Starts]) -> list[Starts]:
        """Evenly spaced among all the sites' candidates together."""
        sizes = [len(starts) for starts in candidates]
        chosen = np.zeros(sum(sizes), dtype=bool)
        chosen[np.linspace(0, len(chosen) - 1, min(self.held, len(chosen))).astype(int)] = True
        marks = np.split(chosen, np.cumsum(sizes)[:-1])
        return [starts[mark] for starts, mark in zip(candidates, marks, strict=True)]

    def _read(self, store: Store) -> Series:
        from ..formats.tmas import HOURS

        records, notes = self._records(store), []
        if repeats := int((again := records.duplicated(["series", "day"], keep="last")).sum()):
            notes.append(f"{repeats:,} records repeat a site's day, and the last of each is used")
        records = records[~again]
        complete = records[HOURS].notna().all(axis=1).groupby(records["series"]).sum()
        if len(complete) > self.sites:
            notes.append(
                f"of {len(complete):,} sites, the {self.sites:,} with most complete days"
                f"{' in their states' * self.by_state} are used, as the dataset's `sites` says"
            )
        if self.by_state:  # a series' name starts with its state's code
            complete = -complete.groupby(complete.index.str[:2]).rank("first", ascending=False)
        kept = records[records["series"].isin(complete.nlargest(self.sites).index)]
        sites = {
            name: _hours(days["day"].to_numpy(), days[HOURS].to_numpy())
            for name, days in kept.sort_values("day").groupby("series")
        }
        return Series(("volume",), ("volume",), sites, tuple(notes))

    def _records(self, store: Store) -> "pd.DataFrame":
        import pandas as pd

        from ..formats.tmas import read_volumes

        of_states = f" of {' or '.join(self.states)}" if self.states else ""
        pattern = rf"({'|'.join(self.states)}).*\.vol(\.gz)?"
        files = store.find(pattern, f".VOL files{of_states}", everywhere=True)
        tables = []
        for file in sorted(files, key=lambda file: file.position):
            if len(table := read_volumes(file)):
                dates = pd.to_datetime(table["day"], unit="D").dt
                in_year = (dates.year == self.year) | (self.year is None)
                tables.append(table[dates.month.isin(self.months) & in_year])
        if not any(len(table) for table in tables):
            raise InputError(
                f"{store.where} holds no records of the dataset's `year` and `months`. "
                "Leave those out, or give other files."
            )
        return pd.concat(tables, ignore_index=True)


def _hours(days: Starts, counts: Rows) -> Rows:
    """The days end to end. One empty day stands for a gap of any length."""
    places = np.diff(days, prepend=days[0]).clip(max=2).cumsum()
    rows = np.full((places[-1] + 1, 24), np.nan)
    rows[places] = counts
    return rows.reshape(-1, 1)
