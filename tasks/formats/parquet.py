"""Parquet files, as Hugging Face publishes datasets."""

from collections.abc import Sequence
from typing import Any

import torch

from ..files.store import Member

PARQUET = r".+\.parquet"


def read_columns(file: Member, *wanted: Sequence[str]) -> list[Any]:
    """An Arrow column for each group of names: the first of them that the file has."""
    import pyarrow as pa
    from pyarrow import parquet

    with file.parsing("parquet", pa.ArrowException):
        reader = parquet.ParquetFile(pa.BufferReader(file.read()))
        present = reader.schema_arrow.names
        chosen = []
        for names in wanted:
            if not (found := [name for name in names if name in present]):
                raise file.refuse(
                    f"has no column '{names[0]}', only {', '.join(present[:10]):.200}. "
                    "Set task.dataset to the dataset that the path holds."
                )
            chosen.append(found[0])
        table = reader.read(chosen)
        table.validate(full=True)
        for name in chosen:
            if table[name].null_count:
                raise file.refuse(f"has empty cells in its column '{name}'. Remove those rows.")
        return [table[name] for name in chosen]


def as_labels(file: Member, column: Any) -> torch.Tensor:
    import pyarrow as pa

    with file.parsing("a table with whole numbers as labels", pa.ArrowException):
        return torch.tensor(column.cast(pa.int64()).to_numpy())


def as_texts(file: Member, column: Any) -> list[str]:
    import pyarrow as pa

    with file.parsing("a table of text", pa.ArrowException):
        return list(column.cast(pa.large_string()).to_pylist())


def as_images(file: Member, column: Any, shape: Sequence[int]) -> torch.Tensor:
    from .pictures import blank, counted, decode

    images = blank(len(column), shape)
    with file.parsing("a table of pictures"):
        cells = column.to_pylist()
        for row in counted(range(len(cells))):
            where = f"{file.where}, row {row + 1},"
            images[row] = decode(cells[row]["bytes"], where, shape, fit=False)
    return torch.from_numpy(images)
