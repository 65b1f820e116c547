"""What a run would score for nothing: with a constant answer, or with no poisoning."""

from contextlib import suppress
from functools import partial

import torch

from ...core.errors import Diverged
from ...core.packing import State
from ...core.task import IGNORED, Predictor, Shard
from ..records.stored import Row
from .parts import RunParts

_SAMPLES_AT_ONCE = 1024


def starting_asr(parts: RunParts, inherited: State) -> float | None:
    """The trigger's rate on the model of a warm start, which no round's record holds."""
    if parts.attack.trigger is None or parts.experiment.evaluate_every is None:
        return None
    model = parts.model
    if inherited:
        model.load(inherited["model"])
        model.load_constants(inherited["observer"]["constants"])
    predict, test = partial(parts.task.predict, model.module), parts.data.test.to(model.device)
    with suppress(Diverged), torch.no_grad():
        return parts.attack.measure(predict, test, lambda key: None)["asr"]
    return None


def floors(parts: RunParts, predict: Predictor) -> Row:
    """For the summary. `predict` is the final model's."""
    if parts.experiment.evaluate_every is None:
        return {}
    return _chance(parts) | {"asr_untriggered": _untriggered_asr(parts, predict)}


def _chance(parts: RunParts) -> Row:
    """What the best constant answer scores on the test set."""
    targets = parts.data.test.targets
    if parts.task.info.kind == "forecasting":
        return {"chance_mse": float(targets.double().var(dim=0, correction=0).mean())}
    counts = targets[targets != IGNORED].long().bincount(minlength=1)
    return {"chance_accuracy": int(counts.max()) / max(1, int(counts.sum()))}


def _untriggered_asr(parts: RunParts, predict: Predictor) -> float | None:
    """How often the model gives the attacker's answer to samples that carry no trigger."""
    if parts.attack.trigger is None:
        return None
    goal, test = parts.attack.trigger.goal(parts.attack.setting), parts.data.test
    counted = goal.counts(test.targets).nonzero()[:, 0]

    def successes(shard: Shard) -> int:
        inputs, targets = parts.task.raw(shard.to(parts.model.device))
        return int(goal.scores(predict(inputs).to(targets.device), targets)["asr"].sum())

    if len(counted):
        with suppress(Diverged), torch.no_grad():
            total = sum(successes(test[rows]) for rows in counted.split(_SAMPLES_AT_ONCE))
            return total / len(counted)
    return None
