"""The file in which a `Pipeline` keeps its stages' options and memory."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import replace_file
from ..core.options import Neutral
from ..core.packing import State, pack, unpack
from ..defenses.base import Defense

_FORMAT = "fedsiege pipeline 2"
_FIRST_FORMAT = "fedsiege pipeline 1"
"""Its files were written under other defaults."""
_log = logging.getLogger(__name__)


def write_state(path: Path, stages: Sequence[Defense], state: State) -> None:
    replace_file(path, pack({"format": _FORMAT, "defense": _specs(stages)} | state))


def read_state(path: Path, stages: list[Defense]) -> tuple[list[Defense], State]:
    """The stages with the options that they were saved under, and their state."""
    try:
        saved = unpack(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except ValueError:
        saved = None
    if not isinstance(saved, dict) or saved.get("format") not in (_FORMAT, _FIRST_FORMAT):
        raise InputError(f"{path} is not a saved pipeline. Give a file from Pipeline.save.")
    specs, found = saved["defense"], stages
    if [spec["name"] for spec in specs] == [stage.name for stage in stages]:
        specs = [_neutral(stage) | spec for stage, spec in zip(stages, specs, strict=True)]
        if saved["format"] == _FIRST_FORMAT:
            found = [_as_saved(stage, spec) for stage, spec in zip(stages, specs, strict=True)]
    if specs != _specs(found):
        raise InputError(
            f"{path} was saved by {specs}, and this pipeline is {_specs(stages)}. "
            "Build it with the same defenses and options."
        )
    if _specs(found) != _specs(stages):
        _log.warning("%s carries on under the options that it was saved with: %s", path, specs)
    return found, {key: value for key, value in saved.items() if key not in ("format", "defense")}


def _specs(stages: Sequence[Defense]) -> list[dict[str, Any]]:
    return [stage.spec() for stage in stages]


def _neutral(stage: Defense) -> dict[str, Any]:
    fields = type(stage).model_fields.items()
    return {key: m.value for key, field in fields for m in field.metadata if isinstance(m, Neutral)}


def _as_saved(stage: Defense, spec: Mapping[str, Any]) -> Defense:
    """Each option that the caller left at its default takes the saved value."""
    saved = {key: value for key, value in spec.items() if key in type(stage).model_fields}
    return stage.model_validate(
        saved | {key: getattr(stage, key) for key in stage.model_fields_set}
    )
