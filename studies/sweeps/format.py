"""What a sweep file may hold."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from ...core.options import Options

Changes = dict[str, Any]
"""Overrides by dotted key."""


def label(value: Any) -> str:
    """A setting as a table's heading: `median`, `krum(f=2)`, `nnm+median`."""
    if isinstance(value, list):
        named = all(isinstance(part, str | dict) for part in value)
        return ("+" if named else ",").join(map(label, value)) or "none"
    if isinstance(value, dict):
        options = ", ".join(f"{k}={label(v)}" for k, v in value.items() if k != "name")
        if "name" not in value:
            return options or "default"
        return f"{value['name']}({options})" if options else str(value["name"])
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value)


class Pretrain(Options):
    rounds: int = Field(ge=0, description="Clean rounds before each cell's own; 0 for none.")
    set: Changes = Field({}, description="Overrides that apply to those rounds alone.")


class TableLayout(Options):
    """What a report shows. What is left out is chosen from the results."""

    metrics: tuple[str, ...] = ()
    rows: str | None = None
    columns: str | None = None

    @field_validator("metrics", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


class PublishedTable(Options):
    """`rows` holds, for a value of the row axis, one number or null for each of the columns."""

    metric: str
    where: dict[str, Any] = Field(default_factory=dict)
    rows: dict[Any, tuple[float | None, ...]]


class Published(Options):
    """A paper's figures, laid out as it prints them.

    Attributes:
        scale: 0.01 for percentages.
        assume: Labels to look the figures up under, in place of a cell's own.
    """

    source: str
    note: str = ""
    scale: float = 1.0
    assume: dict[str, str] = Field(default_factory=dict)
    row_axis: str = "defense"
    column_axis: str = "attack"
    columns: tuple[Any, ...]
    tables: tuple[PublishedTable, ...]

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        for table in self.tables:
            for name, values in table.rows.items():
                if len(values) != len(self.columns):
                    raise ValueError(
                        f"the row '{name}' of {table.metric} has {len(values)} values for "
                        f"{len(self.columns)} columns. Write null where the paper has none."
                    )
        return self

    def values_at(self, labels: dict[str, str]) -> dict[str, float]:
        """The figures for one cell, by metric."""
        found, labels = {}, labels | self.assume
        for table in self.tables:
            if all(labels.get(axis) == label(value) for axis, value in table.where.items()):
                rows = {label(name): values for name, values in table.rows.items()}
                row = rows.get(labels.get(self.row_axis, ""), ())
                for column, value in zip(self.columns, row, strict=False):
                    if label(column) == labels.get(self.column_axis) and value is not None:
                        found[table.metric] = float(f"{value * self.scale:.12g}")
        return found


class SweepFile(Options):
    title: str | None = None
    base: str | None = None
    plugins: tuple[str, ...] = ()
    set: Changes = Field(default_factory=dict)
    pretrain: Any = None
    controls: bool | None = None
    grid: dict[str, Any] = Field(default_factory=dict)
    exclude: tuple[dict[str, Any], ...] = ()
    report: TableLayout = TableLayout()
    published: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None}

    @field_validator("plugins", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given
