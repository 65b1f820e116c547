"""Hourly volume records of the US Travel Monitoring Analysis System, in its four layouts.

A record is one day of one series: a state, station, direction and lane. The layouts are fixed
width, the same fields between pipes, and two with a header. The first line tells them apart.
"""

import csv
import warnings
from io import BytesIO

import numpy as np
import pandas as pd

from ..files.store import Member

HOURS = [f"hour_{hour:02}" for hour in range(24)]
_DATE = {"year_record": "year", "month_record": "month", "day_record": "day"}
_WIDTHS = {
    "record_type": 1,
    "state_code": 2,
    "f_system": 2,
    "station_id": 6,
    "travel_dir": 1,
    "travel_lane": 1,
    **dict.fromkeys(_DATE, 2),
    "day_of_week": 1,
    **dict.fromkeys(HOURS, 5),
    "restrictions": 1,
}


def read_volumes(file: Member) -> pd.DataFrame:
    """A row for each record: `series`, `day` since 1970, and the hours, with NaN where missing."""
    lines = file.read().removeprefix(b"\xef\xbb\xbf").rstrip(b"\x1a").splitlines()
    records = {number: line for number, line in enumerate(lines, start=1) if line.strip()}
    names = list(_WIDTHS)
    first = next(iter(records), None)
    if first is not None and records[first].lower().startswith(b"record_type|"):
        names = records.pop(first).decode("latin-1").lower().split("|")
    if not records:
        return pd.DataFrame()
    with file.parsing("a TMAS volume file"), warnings.catch_warnings(action="ignore"):
        table = pd.read_csv(
            BytesIO(_between_pipes(records, len(names)).replace(b"000-1", b"-1")),
            sep="|",
            names=names,
            dtype={"station_id": str, **dict.fromkeys(HOURS, np.float32)},
            encoding="latin-1",
            quoting=csv.QUOTE_NONE,
            skipinitialspace=True,
        )
        return _tidy(table)


def _between_pipes(records: dict[int, bytes], fields: int) -> bytes:
    is_piped = b"|" in next(iter(records.values()))
    expected = fields if is_piped else sum(_WIDTHS.values())
    for number, line in records.items():
        if (found := line.count(b"|") + 1 if is_piped else len(line)) != expected:
            unit = "fields" if is_piped else "characters"
            raise ValueError(f"line {number} has {found} {unit}, where {expected} belong")
    if is_piped:
        return b"\n".join(records.values())
    grid = np.frombuffer(b"\n".join([*records.values(), b""]), np.uint8).reshape(len(records), -1)
    return np.insert(grid, np.cumsum(list(_WIDTHS.values()))[:-1], ord("|"), axis=1).tobytes()


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    if not table["record_type"].astype(str).isin(["3", "V"]).all():
        raise ValueError("a record's type is neither 3 nor V")
    if "time_increment" in table and table["time_increment"].notna().any():
        raise ValueError("some counts are for parts of an hour")
    hours = table[HOURS].where(table[HOURS] >= 0)
    # A flag ahead of the hours, as some years have, makes each count start with another's digit.
    if (hours >= 10_000).to_numpy().mean() > 0.5 or (hours > 99_999).any(axis=None):
        raise ValueError("its counts are too large for hours of traffic, so columns have shifted")
    if table["station_id"].isna().any():
        raise ValueError("a record has no station")
    state, way, lane = (
        table[name].astype(int).astype(str) for name in ("state_code", "travel_dir", "travel_lane")
    )
    station = table["station_id"].str.strip().str.zfill(6)
    date = table[list(_DATE)].astype(int).rename(columns=_DATE)
    date["year"] += 2000 * (date["year"] < 100)
    days = pd.to_datetime(date).to_numpy().astype("datetime64[D]").astype(np.int64)
    series = state.str.zfill(2) + "-" + station + "-" + way + "-" + lane
    return hours.assign(series=series, day=days)
