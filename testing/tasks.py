"""What every model, dataset and objective promises."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from ..core.errors import InputError
from ..core.model import Model
from ..core.recipe import Recipe
from ..core.task import IGNORED, Task
from ..core.training import train
from ..core.work import Work
from ..tasks.base import Data
from ..tasks.config import TaskConfig
from ..tasks.objectives import OBJECTIVES
from ..tasks.prepare import load
from ..tasks.registry import DATASETS, MODELS
from ..tasks.soundness import check_soundness
from ..tasks.task import build_task
from ._colluders import small_data

Spec = str | Mapping[str, Any]

_KINDS = ("image", "table", "text", "next_word", "series")
_RECIPE = Recipe(epochs=1, lr=0.01, batch_size=4)


def gives_an_output_for_each_target(spec: Spec) -> None:
    task, data = _with_model(spec)
    inputs, targets = task.raw(data.test[:3])
    found = task.outputs(_model(task).module, inputs).shape
    classes = () if task.info.kind == "forecasting" else (task.info.classes,)
    assert found == (*targets.shape, *classes), (
        f"3 samples gave outputs of shape {list(found)}, not {[*targets.shape, *classes]}"
    )


def predicts_each_sample_on_its_own(spec: Spec) -> None:
    task, data = _with_model(spec)
    module, inputs = _model(task).module, task.raw(data.test[:4]).inputs
    together, alone = task.outputs(module, inputs)[:1], task.outputs(module, inputs[:1])
    assert alone.shape == together.shape, f"one sample gave outputs of shape {list(alone.shape)}"
    assert torch.allclose(together, alone, rtol=1e-3, atol=1e-4), (
        "in evaluation mode, a sample's output depends on its batch or on chance"
    )


def trains_the_same_from_the_same_seed(spec: Spec) -> None:
    _trains_repeatably(*_with_model(spec))


def trains_in_a_run_as_in_plain_pytorch(spec: Spec) -> None:
    task, data = _with_model(spec)
    with _as_broken_promise():
        check_soundness(task, data.train)


def trains_on_any_number_of_samples(spec: Spec) -> None:
    task, data = _with_model(spec)
    model = _model(task)
    for count in (1, _RECIPE.batch_size + 1):
        with _as_broken_promise():
            train(Work(task, model, model.vector.clone(), data.train[:count], _RECIPE))
        assert model.vector.isfinite().all(), f"a client of {count} samples got NaN or infinity"


def describes_its_samples(spec: Spec, path: str | None = None) -> None:
    data = load(_config(spec, path), 0)
    info = data.info
    for name, shard in (("training", data.train), ("test", data.test)):
        assert len(shard.inputs) == len(shard.targets), f"the {name} targets are too few or many"
        shapes = tuple(shard.inputs.shape[1:]), tuple(shard.targets.shape[1:])
        assert shapes == (info.input_shape, info.target_shape), (
            f"{name} samples have the shapes {shapes}, which are not those in the TaskInfo"
        )
        assert shard.inputs.isfinite().all(), f"the {name} inputs hold NaN or infinity"
        if info.kind != "forecasting":
            labels = shard.targets[shard.targets != IGNORED]
            assert not labels.is_floating_point(), f"the {name} labels are not integers"
            assert labels.min() >= 0 and labels.max() < info.classes, (
                f"the {name} labels are not all from 0 to {info.classes - 1}"
            )
        if info.modality == "image" and shard.inputs.dtype != torch.uint8:
            assert shard.inputs.min() >= 0 and shard.inputs.max() <= 1, (
                "pixels are neither uint8 nor within [0, 1], so triggers would be stamped wrongly"
            )


def gives_the_same_samples_each_time(spec: Spec, path: str | None = None) -> None:
    first, second = (load(_config(spec, path), 0) for _ in range(2))
    for one, other in ((first.train, second.train), (first.test, second.test)):
        assert torch.equal(one.inputs, other.inputs) and torch.equal(one.targets, other.targets), (
            "two reads gave other samples, so runs could be neither repeated nor resumed"
        )


def trains_its_default_model(spec: Spec, path: str | None = None) -> None:
    config = _config(spec, path)
    data = load(config, 0)
    _trains_repeatably(build_task(data.info, config.model), data)


def trains_repeatably_under_it(spec: Spec, kind: str = "image") -> None:
    _trains_repeatably(*_with_objective(spec, kind))


def gives_finite_metrics(spec: Spec, kind: str = "image") -> None:
    task, data = _with_objective(spec, kind)
    found = task.evaluate(partial(task.predict, _model(task).module), data.test)
    assert all(map(math.isfinite, found.values())), f"an untrained model's metrics are {found}"


MODEL_CHECKS = (
    gives_an_output_for_each_target,
    predicts_each_sample_on_its_own,
    trains_the_same_from_the_same_seed,
    trains_in_a_run_as_in_plain_pytorch,
    trains_on_any_number_of_samples,
)
DATASET_CHECKS = (describes_its_samples, gives_the_same_samples_each_time, trains_its_default_model)
OBJECTIVE_CHECKS = (trains_repeatably_under_it, gives_finite_metrics)


def _config(spec: Spec, path: str | None) -> TaskConfig:
    return TaskConfig.model_validate({"dataset": DATASETS.build(spec), "path": path})


def _with_model(spec: Spec) -> tuple[Task, Data]:
    """On the first kind of task that the model accepts."""
    architecture, refusals = MODELS.build(spec), []
    for data in map(small_data, _KINDS):
        try:
            return build_task(data.info, architecture), data
        except InputError as error:
            refusals.append(error)
    raise refusals[0]


def _with_objective(spec: Spec, kind: str) -> tuple[Task, Data]:
    data = small_data(kind)
    info = data.info.model_copy(update={"objective": OBJECTIVES.build(spec).spec()})
    return build_task(info, MODELS.build("lstm" if info.modality == "text" else "mlp")), data


def _model(task: Task) -> Model:
    with _as_broken_promise():
        return Model.initial(task, 0)


@contextmanager
def _as_broken_promise() -> Iterator[None]:
    try:
        yield
    except InputError as refusal:
        raise AssertionError(f"a run would refuse it: {refusal}") from refusal


def _trains_repeatably(task: Task, data: Data) -> None:
    deltas = []
    for model in (_model(task), _model(task)):
        work = Work(task, model, model.vector.clone(), data.train[:8], _RECIPE)
        with _as_broken_promise():
            train(work)
        deltas.append(work.delta())
    assert deltas[0].isfinite().all(), "two steps of training gave NaN or infinity"
    assert deltas[0].any(), "training changed no parameter"
    assert torch.equal(*deltas), "the same seed gave another update: draw from torch's own stream"
