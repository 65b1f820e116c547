"""The user's own CSV: a table to classify, or time series to forecast.

`task.path` is one file, or a folder or archive with a file for each client.
"""

import codecs
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from ...core.errors import InputError
from ..base import Samples
from ..files.store import Member, Store, is_archive
from ..registry import dataset
from ..series import Rows, Series, SeriesSource
from ._files import FileSource

if TYPE_CHECKING:
    from ._columns import Sheets

_ENDING = r"\.(csv|tsv)(\.gz)?"
_LISTS = ("targets", "time", "features", "ignore", "categories")


@dataset("csv")
class Csv(FileSource, SeriesSource):
    """Your own table or time series."""

    by_hand = "Set it to a CSV file, or to a folder with one for each client."

    kind: Literal["classification", "forecasting"] = Field(
        "classification", description="If unset, forecasting once time, window or horizon is given."
    )
    targets: tuple[str, ...] = Field(
        (), description="The column of classes (else the last), or those to forecast (else all)."
    )
    time: tuple[str, ...] = Field(
        (), description="The column of times, or those of the date and the hour."
    )
    client: str | None = Field(None, description="The column that names each row's client.")
    features: tuple[str, ...] = Field((), description="The other input columns; all if empty.")
    ignore: tuple[str, ...] = Field((), description="Columns to leave out.")
    categories: tuple[str, ...] = Field(
        (), description="A table's columns whose values are codes, though they look like numbers."
    )
    test_share: float = Field(0.2, gt=0, lt=1, description="Of a table's rows, those that test.")
    fill: int = Field(
        3, ge=0, le=1000, description="In a window, a reading stands in for this many missing rows."
    )
    time_format: str | None = Field(None, description="Such as '%d/%m/%Y %H:%M', for strptime.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, if in doubt.")
    delimiter: str | None = Field(
        None, pattern='^[^"\r\n]$', description="If unset, a comma, semicolon, tab or bar."
    )
    encoding: str = Field("utf-8", description="The files' encoding, such as cp1252 or utf-16.")

    @model_validator(mode="before")
    @classmethod
    def _kind_from_options(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and any(given.get(k) for k in ("time", "window", "horizon")):
            return {"kind": "forecasting", **given}
        return given

    @field_validator(*_LISTS, mode="before")
    @classmethod
    def _as_names(cls, given: Any) -> Any:
        names = given if isinstance(given, list | tuple) else [] if given is None else [given]
        return [str(name) if type(name) is int else name for name in names]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str) -> str:
        try:
            "a".encode(given)
        except LookupError:
            raise ValueError(f"'{given}' is no encoding. Try utf-8, cp1252 or utf-16.") from None
        return codecs.lookup(given).name

    @field_validator("time_format")
    @classmethod
    def _known_directives(cls, given: str | None) -> str | None:
        found = re.findall("%(.?)", given or "")
        known = set(found) <= set("aAbBdfHIjmMpSyYzZ") and len(set(found)) == len(found)
        if given is not None and not (found and known):
            raise ValueError(f"'{given}' is no format of strptime, such as '%d/%m/%Y %H:%M'.")
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        roles = self._named(*self.features)
        if twice := [name for name in roles if roles.count(name) > 1]:
            raise ValueError(f"the column '{twice[0]}' is named twice. Give each column one part.")
        if self.kind == "classification" and len(self.targets) > 1:
            raise ValueError(
                "a table has one column of classes, and `targets` names several. Keep one, or "
                "to forecast them, name the column of times in `time`."
            )
        if self.kind == "forecasting" and self.categories:
            raise ValueError("a series holds only numbers. Move `categories` to `ignore`.")
        return self

    def default_model(self) -> str:
        return "rnn" if self.kind == "forecasting" else "mlp"

    def default_partition(self, path: str | None) -> str:
        if self.kind == "forecasting" or self.client:
            return "natural"
        files: list[Member] = []
        if path and (place := Path(path).expanduser()).exists():
            with suppress(InputError), Store(place) as store:  # reading it will say what is wrong
                files = _files(store)
        tests = _tests(files) or [False] * len(files)
        return "natural" if tests.count(False) > 1 else "dirichlet"

    def parse(self, store: Store) -> Samples:
        from ._table import classify
        from ._timeline import read_series

        files = _files(store)
        sheets = self._sheets(files)
        if self.kind == "forecasting":
            return self.cut(read_series(self, sheets))
        if not self.targets and not sheets.others:
            raise files[0].refuse("has no column left for the classes. Name it in `targets`.")
        target = self.targets[0] if self.targets else sheets.others.pop()
        return classify(self, sheets, target, _tests(files))

    def series(self, path: Path | None) -> Series:
        from ._timeline import read_series

        with self.locate(path) as store:
            return read_series(self, self._sheets(_files(store)))

    def bridge(self, rows: Rows) -> Rows:
        places = np.arange(len(rows))[:, None]
        latest = np.maximum.accumulate(np.where(np.isnan(rows), 0, places), axis=0)
        return np.where(places - latest <= self.fill, np.take_along_axis(rows, latest, 0), np.nan)

    def _named(self, *more: str) -> list[str]:
        client = [self.client] if self.client else []
        ignored = (name for name in self.ignore if name not in self.categories)
        return [*self.targets, *self.time, *client, *ignored, *more]

    def _sheets(self, files: list[Member]) -> "Sheets":
        from ..formats.sheet import read_sheet
        from ._columns import Sheets

        needed = list(dict.fromkeys(self._named(*self.features, *self.categories)))
        first = read_sheet(files[0], needed, self.delimiter, self.encoding)
        taken = {*self._named(), *self.ignore}
        others = list(self.features) or [name for name in first.cells if name not in taken]
        if self.kind == "classification" and self.features and not self.targets:
            raise files[0].refuse("has `features` named, and no `targets`. Name the classes too.")
        needed = list(dict.fromkeys(name for name in needed + others if name not in self.ignore))
        sheets = [first]
        for file in files[1:]:
            sheets.append(read_sheet(file, needed, self.delimiter, self.encoding))
            extra = [name for name in sheets[-1].cells if name not in {*needed, *self.ignore}]
            if extra and not self.features:
                raise file.refuse(
                    f"has the column '{extra[0]}', which {files[0].name} lacks. "
                    "Name the columns to use in `features`."
                )
        return Sheets(sheets, _client_names(files), others, self.decimal)


def _files(store: Store) -> list[Member]:
    is_one = store.paths[0].is_file() and not is_archive(store.paths[0])
    return store.find("(?s:.+)" if is_one else f".+{_ENDING}", "a .csv or .tsv file")


def _tests(files: list[Member]) -> list[bool] | None:
    """Which files are the test set, if every name or folder says `train` or `test`."""
    if {file.split for file in files} != {"train", "test"}:
        return None
    return [file.split == "test" for file in files]


def _client_names(files: list[Member]) -> list[str]:
    """The files' names, with their folders if the names alone are not all different."""
    paths = [re.sub(f"{_ENDING}$", "", str(file.path), flags=re.IGNORECASE) for file in files]
    names = [path.rpartition("/")[2] for path in paths]
    return names if len(set(names)) == len(names) else paths
