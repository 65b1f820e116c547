"""LTE control-channel measurements from three base stations in Barcelona, two minutes apart.

Collected by CTTC, and published by Perifanis et al., Computer Networks 2023. As there, an empty
cell is 0, columns are min-max scaled, and the first 80% of each station's rows train.
"""

import math
from pathlib import Path

import numpy as np

from ..base import Samples
from ..files.download import Download
from ..files.store import Member, Store, named
from ..registry import dataset
from ..series import Parts, Rows, Series, SeriesSource, Starts
from ._files import FileSource

_URL = (
    "https://raw.githubusercontent.com/vperifan/Federated-Time-Series-Forecasting/"
    "51b5e46cd60e5893f7e58a14ec500d0623a74f71/dataset/"
)
_SHA256 = {
    "ElBorn": "61e719089cec7c841170e8f69badd8cbeecd6d5d2a3dcab1eabdab5086a0c1f1",
    "LesCorts": "6eb46787d26dd1d8e41d83275bc2ae9a55abf307ed931b7189f3f154a8c24ee6",
    "PobleSec": "03c0663fb0f5f20a9c3370ff58094baf50a34ced4782e67569f4c0f85a3e4f30",
}
_COLUMNS = (
    *("down", "up", "rnti_count", "mcs_down", "mcs_down_var", "mcs_up", "mcs_up_var"),
    *("rb_down", "rb_down_var", "rb_up", "rb_up_var"),
)
_TARGETS = ("rnti_count", "rb_down", "rb_up", "down", "up")


@dataset("pdcch")
class Pdcch(FileSource, SeriesSource):
    """Mobile network load at three base stations."""

    scaling = "min_max"

    def downloads(self) -> list[Download]:
        return [Download(f"{_URL}{name}.csv", f"sha256:{sha}") for name, sha in _SHA256.items()]

    def parse(self, store: Store) -> Samples:
        return self.cut(self._read(store))

    def series(self, path: Path | None) -> Series:
        with self.locate(path) as store:
            return self._read(store)

    def divide(self, starts: Starts, rows: Rows) -> Parts:
        """No window crosses the 80% mark. The server's samples are the first ones past it."""
        mark = math.ceil(len(rows) * 4 / 5)
        later = starts[starts >= mark]
        root = later[: min(self.held, len(later) // 2)]
        train = starts[starts + self.window + self.horizon <= mark]
        return Parts(train, root, self.after(root, later))

    def _read(self, store: Store) -> Series:
        files = store.find(
            rf"({'|'.join(_SHA256)})\.csv", "ElBorn.csv, LesCorts.csv or PobleSec.csv"
        )
        sites = {
            name: _rows(store.one(files, rf"{name}\.csv", f"{name}.csv"))
            for name in _SHA256
            if named(files, rf"{name}\.csv")
        }
        absent = [name for name in _SHA256 if name not in sites]
        notes = (f"this copy lacks {' and '.join(absent)}",) if absent else ()
        return Series(_COLUMNS, _TARGETS, sites, notes)


def _rows(file: Member) -> Rows:
    from ..formats.numbers import numbers
    from ..formats.sheet import read_sheet

    sheet = read_sheet(file, _COLUMNS)
    return np.nan_to_num(numbers(sheet, _COLUMNS))
