"""Feature: set chosen columns of a table's row to chosen values.

Not from a paper. It lets any table be backdoored.

Values are in the table's own units. A column of categories takes a category's name. With no values
given, the first two numeric columns are set three standard deviations above their means. A value
that is common in the target class works without any poisoning, which `attack.control=true` shows.
"""

from typing import Any

from pydantic import ConfigDict, Field
from torch import Tensor

from ...core.errors import InputError
from ...core.packing import State
from ...core.task import TaskInfo
from ..base import Trigger
from ..poisoning import Stamp
from ..registry import trigger
from ..setting import AttackSetting
from ._columns import column, column_names


@trigger("feature")
class Feature(Trigger):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    modality = "table"

    values: dict[str, bool | float | str] | None = Field(
        None, min_length=1, description="Each column's name, and the value that it is set to."
    )

    def check(self, setting: AttackSetting) -> None:
        self.cells(setting.info)

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        names, cells = column_names(setting.info), self.cells(setting.info)
        return {"values": self.values or {names[at]: value for at, value in cells.items()}}

    def describe(self, setting: AttackSetting) -> str:
        names, cells = column_names(setting.info), self.cells(setting.info)
        return f"It sets {', '.join(f'{names[at]} to {value:g}' for at, value in cells.items())}."

    def cells(self, info: TaskInfo) -> dict[int, float]:
        """The inputs that are set, by place. A category is one input for each of its values."""
        names = column_names(info)
        if self.values is None:
            places = [at for at, name in enumerate(names) if "=" not in name][:2] or [0]
            return {at: info.mean[at] + 3 * info.std[at] if info.mean else 3.0 for at in places}
        cells: dict[int, float] = {}
        for name, value in self.values.items():
            family = [at for at, other in enumerate(names) if other.startswith(f"{name}=")]
            if family and name not in names:
                spelled = f"{value:g}" if isinstance(value, float) else value
                cells |= dict.fromkeys(family, 0.0) | {column(info, f"{name}={spelled}"): 1.0}
                continue
            place = column(info, name)
            if isinstance(value, str):
                raise InputError(
                    f"attack.trigger: the column {name!r} holds numbers, and cannot be set to "
                    f"{value!r:.40}. Give a number in the column's own units."
                )
            cells[place] = float(value)
        return cells

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        cells = self.cells(setting.info)

        def stamp(inputs: Tensor) -> Tensor:
            triggered = inputs.clone()
            triggered[:, list(cells)] = inputs.new_tensor(list(cells.values()))
            return triggered

        return stamp
