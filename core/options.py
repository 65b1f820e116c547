"""Typed settings: frozen, strict about their keys, and able to explain a mistake."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from .errors import suggest
from .search import Choice, Range

_FLOAT32_LEAST, _FLOAT32_MOST = 1.2e-38, 3.4e38


class Role(Enum):
    """What an experiment's key decides, as in `Annotated[int, Role.SEED]`.

    A section's role holds for each of its keys that has none of its own. Roles say what a resumed
    run, a replay and a warm start may change, and what counts towards a sweep cell's identity.
    """

    HOSTING = auto()
    """Where and how the run is carried out. It changes no result."""
    CLOCK = auto()
    """It changes results only in a run that the clock decides."""
    MEASUREMENT = auto()
    """What is recorded of the model, but not the model."""
    LENGTH = auto()
    SEED = auto()
    ORIGIN = auto()
    """Another run that this one starts from or repeats."""
    TASK = auto()
    """The model's shape and who holds which samples, which a warm start must keep."""
    TRAINING = auto()
    """Who is invited, and how honest clients train."""
    RACE = auto()
    """How fast clients are, and which of their updates count."""
    ATTACK = auto()
    SERVER = auto()
    """What becomes of the admitted updates. A replay that changes it is a what-if."""


@dataclass(frozen=True)
class Neutral:
    """Marks a setting that stored runs may lack, as in `Annotated[bool, Neutral(False)]`.

    Under `value`, everything goes as it did without the setting. A stored experiment that lacks
    the key is read as having this value, and at this value the key is no part of a run's identity.
    """

    value: Any


class Options(BaseModel):
    """A group of settings. Unknown keys are refused, as is what float32 or int64 cannot hold."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return given

    @field_validator("*", mode="wrap")
    @classmethod
    def _usable_number(cls, given: Any, handler: Any, info: ValidationInfo) -> Any:
        # pydantic would turn true and false into 1 and 0.
        value = handler(given)
        if isinstance(given, bool) and type(value) in (int, float):
            raise ValueError(f"expected a number, found {str(given).lower()}")
        _check_size(value)
        if isinstance(value, float) and 0 < value < _FLOAT32_LEAST:
            limits = cls.model_fields[str(info.field_name)].metadata
            if any(getattr(limit, "gt", None) == 0 for limit in limits):
                raise ValueError(f"{value:g} is 0 in float32. Give at least {_FLOAT32_LEAST:g}.")
        return value


class Method(Options):
    """The options of something chosen by name: a defense, trigger, model, dataset and so on."""

    name: ClassVar[str] = ""
    revision: ClassVar[int] = 1
    """Raised whenever the same options come to give other results, so that sweeps run it again."""
    search_ranges: ClassVar[Mapping[str, Range | Choice]] = {}
    """The options that an audit may tune in a defense, or search in an attack."""

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        """The options whose defaults change under `compat: backfed`."""
        return {}

    def spec(self) -> dict[str, Any]:
        """This method as a config would spell it, with every option."""
        return {"name": self.name, **self.model_dump(mode="json")}


def explain(error: ValidationError) -> str:
    """The first problem that pydantic found, as `key.path: what is wrong`."""
    problem = error.errors(include_url=False)[0]
    # A union adds the name of each branch that it tried to the location.
    path = [str(part) for part in problem["loc"] if _is_key(part)]
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "this option is required."
    else:
        found = repr(problem["input"])[:80]
        message = f"{problem['msg'].replace('Input should', 'should')}, found {found}."
    return f"{'.'.join(path)}: {message}" if path else message


def _check_size(value: Any) -> None:
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            _check_size(part)
    elif isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError("this does not fit in 64 bits. Give a whole number below 9.2e18.")
    elif isinstance(value, float) and abs(value) > _FLOAT32_MOST:
        raise ValueError(f"float32 cannot hold {value:g}. Give at most {_FLOAT32_MOST:g}.")


def _is_key(part: int | str) -> bool:
    return isinstance(part, int) or (part.isidentifier() and part not in ("int", "float", "str"))
