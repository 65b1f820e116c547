"""The `task` section of an experiment."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from ..core.options import Neutral, Options, Role
from .base import Architecture, Partition, Source
from .objectives import OBJECTIVES, Objective
from .registry import DATASETS, MODELS, PARTITIONS


class TaskConfig(Options):
    """What is learned, by which model, and how the samples fall across clients."""

    dataset: Annotated[Source, DATASETS] = Field(
        "digits", validate_default=True, description="The dataset, with its own options."
    )
    model: Annotated[Architecture, MODELS] = Field(
        None, validate_default=True, description="The model; one that suits the dataset if unset."
    )
    path: Annotated[str | None, Role.HOSTING] = Field(
        None, description="A local copy: a file, an archive or a folder."
    )
    partition: Annotated[Partition, PARTITIONS] = Field(
        None, validate_default=True, description="The split; one that suits the dataset if unset."
    )
    root_samples: int | None = Field(
        None,
        ge=0,
        description="Training samples that the server holds for defenses. If unset, 100 or a "
        "tenth of them, whichever is fewer. Forecasting datasets choose their own.",
    )
    test_samples: Annotated[int | None, Role.MEASUREMENT] = Field(
        None, ge=1, description="Evaluate on at most this many test samples."
    )
    score_on: Annotated[Literal["test", "validation"], Neutral("test")] = Field(
        "test",
        description="With `validation`, every score comes from a fifth of the training samples "
        "that no client gets, and the test set is not used. For tuning.",
    )
    objective: Annotated[Annotated[Objective, OBJECTIVES] | None, Role.TRAINING] = Field(
        None, description="A plugin's own loss, optimiser and metrics."
    )

    @field_validator("model", "partition", mode="before")
    @classmethod
    def _suit_the_dataset(cls, given: Any, info: ValidationInfo) -> Any:
        source: Source = info.data.get("dataset") or DATASETS.build("digits")  # if it was refused
        is_model = info.field_name == "model"
        if given is None or (isinstance(given, Mapping) and "name" not in given):
            path = info.data.get("path")
            usual = source.default_model() if is_model else source.default_partition(path)
            given = {"name": usual, **(given or {})}
        if isinstance(given, str):
            given = {"name": given}
        if isinstance(given, Mapping):
            name = str(given["name"])
            if is_model and name not in MODELS.names() and _in_torchvision(name):
                return {**given, "name": "torchvision", "classifier": name}
            return {"name": name, **source.method_defaults.get(name, {}), **given}
        return given


def _in_torchvision(name: str) -> bool:
    from .models.torchvision import classifiers

    return name in classifiers()
