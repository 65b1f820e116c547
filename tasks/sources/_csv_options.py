"""The options of the user's own CSV."""

import codecs
import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ...core.options import Neutral
from ..series import SeriesSource


def _as_text(given: Any) -> Any:
    """A column may be called 2020, 2.5 or true."""
    is_plain = isinstance(given, str | int | float)
    return unicodedata.normalize("NFC", str(given)) if is_plain else given


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


def _known_encoding(given: str) -> str:
    try:
        "a".encode(given)
    except LookupError:
        raise ValueError(f"'{given}' is no encoding. Try utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(given).name


def _tab_by_name(given: Any) -> Any:
    return "\t" if given in ("\\t", "tab") else given


Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]
Encoding = Annotated[str, AfterValidator(_known_encoding)]
Delimiter = Annotated[str, Field(pattern='^[^"\r\n]$'), BeforeValidator(_tab_by_name)]


class CsvOptions(SeriesSource):
    kind: Literal["classification", "forecasting"] = Field(
        "classification", description="If unset, forecasting once time, window or horizon is given."
    )
    targets: Names = Field(
        (), description="The column of classes (else the last), or those to forecast (else all)."
    )
    time: Names = Field(
        (), description="The column of times, or several such as year, month, day and hour."
    )
    client: Name | None = Field(None, description="The column that names each row's client.")
    features: Names = Field((), description="The other input columns; all if empty.")
    ignore: Names = Field((), description="Columns to leave out.")
    categories: Names = Field(
        (), description="A table's columns whose values are codes, even if they are 4G, 7 or NA."
    )
    missing: Annotated[Names, Neutral(())] = Field(
        (), description="Codes that stand for a missing value, such as -200."
    )
    test_share: float = Field(0.2, gt=0, lt=1, description="Of a table's rows, those that test.")
    fill: int = Field(
        3, ge=0, le=1000, description="In a window, a reading stands in for this many missing rows."
    )
    time_format: str | None = Field(None, description="Such as '%d/%m/%Y %H:%M', for strptime.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, if in doubt.")
    delimiter: Delimiter | None = Field(
        None, description="If unset, a comma, semicolon, tab or bar."
    )
    encoding: Encoding = Field(
        "utf-8", description="The files' encoding, such as cp1252 or utf-16."
    )

    @model_validator(mode="before")
    @classmethod
    def _kind_from_options(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and any(given.get(k) for k in ("time", "window", "horizon")):
            return {"kind": "forecasting", **given}
        return given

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
        roles = self.named_columns(*self.features)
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

    def named_columns(self, *more: str) -> list[str]:
        client = [self.client] if self.client else []
        ignored = (name for name in self.ignore if name not in self.categories)
        return [*self.targets, *self.time, *client, *ignored, *more]
