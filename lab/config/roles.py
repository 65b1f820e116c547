"""What each key of an experiment decides, as the roles on its fields declare."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic.fields import FieldInfo

from ...core.options import Options, Role
from .experiment import Experiment


def role_of(key: str) -> Role:
    """`key` is dotted, and may reach into a method or a list."""
    declared = _declared()
    while key not in declared and "." in key:
        key = key.rpartition(".")[0]
    return declared[key][0]


def defaults(*roles: Role) -> dict[str, Any]:
    """The overrides that put every key of these roles back to its default."""
    return {
        key: None if isinstance(field.default, Options) else field.default
        for key, (role, field) in _declared().items()
        if role in roles
    }


def incidental(timed: bool) -> set[str]:
    """The keys that change no result. The data under `task.path` counts by its digest."""
    return set(defaults(Role.HOSTING) if timed else defaults(Role.HOSTING, Role.CLOCK))


@cache
def _declared() -> dict[str, tuple[Role, FieldInfo]]:
    return {key: (role, field) for key, role, field in _fields(Experiment, "", None)}


def _fields(
    section: type[Options], prefix: str, inherited: Role | None
) -> Iterator[tuple[str, Role, FieldInfo]]:
    """A section whose keys all have its own role is given whole."""
    for name, field in section.model_fields.items():
        key, kind = prefix + name, field.annotation
        role = _own_role(field) or inherited
        is_section = isinstance(kind, type) and issubclass(kind, Options)
        if is_section and any(map(_own_role, kind.model_fields.values())):  # type: ignore[union-attr]
            yield from _fields(kind, f"{key}.", role)  # type: ignore[arg-type]
        elif role is None:
            raise TypeError(f"the key {key} needs a role, as in Annotated[int, Role.TRAINING].")
        else:
            yield key, role, field


def _own_role(field: FieldInfo) -> Role | None:
    return next((mark for mark in field.metadata if isinstance(mark, Role)), None)
