"""Finding the columns that a user names."""

from ...core.errors import InputError, suggest
from ...core.task import TaskInfo


def column_names(info: TaskInfo) -> tuple[str, ...]:
    return info.feature_names or tuple(str(place) for place in range(info.input_shape[-1]))


def column(info: TaskInfo, name: str) -> int:
    names = column_names(info)
    if name not in names:
        raise InputError(
            f"attack.trigger: {info.dataset} has no input column {name!r:.60}. "
            f"{suggest(name, names):.400}"
        )
    return names.index(name)
