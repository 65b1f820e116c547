"""Scores the global model on the test set, with and without the attack's trigger."""

from functools import partial

import torch
from torch import Tensor

from ...attacks.attack import Recall
from ...core.errors import Diverged
from ...core.task import Predictor
from ...tasks.replies import reply_metrics
from .parts import RunParts

_KIND_METRICS = {"forecasting": ("mse", "mae")}


class Evaluator:
    def __init__(self, parts: RunParts, recall: Recall) -> None:
        self._parts, self._recall = parts, recall
        self._test = parts.data.test.to(parts.model.device)

    def evaluate(
        self, round: int, vector: Tensor, special: Predictor | None, untrainable: bool
    ) -> tuple[dict[str, float | None], bool]:
        """The metrics, none if the round is not due for them, and whether the model diverged.

        A diverged model has no ASR, because a low one would pass for a working defense. Neither
        has an `untrainable` one, from which no honest client gets a finite update.
        """
        parts, every = self._parts, self._parts.experiment.evaluate_every
        if every is None or (round % every and round != parts.experiment.rounds):
            return {}, False
        predict = self.predictor(vector, special)
        try:
            with torch.no_grad():
                metrics: dict[str, float | None] = {**parts.task.evaluate(predict, self._test)}
                plain = None if special else parts.model.module
                if parts.task.info.instructions and plain is not None:
                    metrics |= reply_metrics(parts.task, plain, self._test)
                attack = parts.attack.measure(predict, self._test, self._recall, plain)
        except Diverged:
            names = _KIND_METRICS.get(parts.task.info.kind, ("accuracy",))
            return dict.fromkeys((*names, "asr")), True
        return metrics | (dict.fromkeys(attack) if untrainable else attack), untrainable

    def predictor(self, vector: Tensor, special: Predictor | None) -> Predictor:
        """Loads the run's own model with `vector`. A defense's `special` predictor comes first."""
        model = self._parts.model
        model.load(vector)
        return special or partial(self._parts.task.predict, model.module)
