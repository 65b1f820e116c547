"""The defenses by name."""

from typing import TYPE_CHECKING

from ..core.registry import Registry

if TYPE_CHECKING:
    from .base import Defense

_FOLDERS = ("aggregators", "asynchronous", "filters", "inference", "local", "optimizers", "privacy")

DEFENSES: "Registry[Defense]" = Registry(
    "defense",
    *(f"{__package__}.{folder}" for folder in _FOLDERS),
)
defense = DEFENSES.register
