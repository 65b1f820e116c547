"""The user's own CSV: a table to classify, or time series to forecast.

`task.path` is one file, or a folder or archive with a file for each client.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..base import Samples
from ..files.store import Member, Store, is_archive
from ..registry import dataset
from ..series import Rows, Series
from ._csv_options import CsvOptions
from ._files import FileSource, peek
from ._parts import Files, sort_files, whole

if TYPE_CHECKING:
    from ._columns import Sheets


@dataset("csv")
class Csv(FileSource, CsvOptions):
    """Your own table or time series."""

    revision = 2
    by_hand = "Set it to a CSV file, or to a folder with one for each client."

    def default_model(self) -> str:
        return "rnn" if self.kind == "forecasting" else "mlp"

    def default_partition(self, path: str | None) -> str:
        if self.kind == "forecasting" or self.client:
            return "natural"
        several = peek(path, lambda store: sort_files(_files(store)).tests.count(False) > 1)
        return "natural" if several else "dirichlet"

    def parse(self, store: Store) -> Samples:
        from ._table import classify
        from ._timeline import read_series

        sheets = self._sheets(sort_files(_files(store)))
        if self.kind == "forecasting":
            return self.cut(read_series(self, sheets))
        if not self.targets and not sheets.others:
            problem = "has no column left for the classes. Name it in `targets`."
            raise sheets.files.members[0].refuse(problem)
        return classify(self, sheets, self.targets[0] if self.targets else sheets.others.pop())

    def series(self, path: Path | None) -> Series:
        from ._timeline import read_series

        with self.locate(path) as store:
            return read_series(self, self._sheets(whole(_files(store))))

    def bridge(self, rows: Rows) -> Rows:
        places = np.arange(len(rows))[:, None]
        latest = np.maximum.accumulate(np.where(np.isnan(rows), 0, places), axis=0)
        return np.where(places - latest <= self.fill, np.take_along_axis(rows, latest, 0), np.nan)

    def _sheets(self, files: Files) -> "Sheets":
        from ..formats.sheet import read_sheet
        from ._columns import Sheets

        file, *more = files.members
        needed = list(dict.fromkeys(self.named_columns(*self.features, *self.categories)))
        first = read_sheet(file, needed, self.delimiter, self.encoding)
        taken = {*self.named_columns(), *self.ignore}
        others = list(self.features) or [name for name in first.cells if name not in taken]
        if self.kind == "classification" and self.features and not self.targets:
            raise file.refuse("has `features` named, and no `targets`. Name the classes too.")
        needed = list(dict.fromkeys(name for name in needed + others if name not in self.ignore))
        sheets = [first]
        for file in more:
            sheets.append(read_sheet(file, needed, self.delimiter, self.encoding))
            extra = [name for name in sheets[-1].cells if name not in {*needed, *self.ignore}]
            if extra and not self.features:
                raise file.refuse(
                    f"has the column '{extra[0]}', which {files.members[0].name} lacks. "
                    "Name the columns to use in `features`."
                )
        values = [*self.targets, *others]
        sheets = [sheet.without(self.missing, values) for sheet in sheets]
        return Sheets(sheets, files, others, self.decimal)


def _files(store: Store) -> list[Member]:
    is_one = store.paths[0].is_file() and not is_archive(store.paths[0])
    return store.find("(?s:.+)" if is_one else r".+\.(csv|tsv)(\.gz)?", "a .csv or .tsv file")
