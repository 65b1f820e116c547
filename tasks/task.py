"""A dataset's description joined with a model: batches, loss and metrics. Clients run this too."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parameter import is_lazy

from ..core.errors import Diverged, InputError
from ..core.heads import mark_head, trace_head
from ..core.layout import Layout
from ..core.recipe import Recipe
from ..core.seeds import seeded
from ..core.task import ABSTAIN, IGNORED, Batch, Predictor, Shard, Task, TaskInfo
from .augment import augment
from .base import Architecture
from .forecasts import errors, persistence, site_errors
from .objectives import customise

__all__ = ["build_task", "site_errors"]

# Input values that are prepared or evaluated at a time: 85 CIFAR images, or 4,096 digits.
_VALUES_AT_ONCE = 2**18


def build_task(info: TaskInfo, architecture: Architecture) -> Task:
    architecture.check(info)
    kinds = {"classification": Classification, "next_word": NextWord, "forecasting": Forecasting}
    return customise(kinds[info.kind](info, architecture))


class Classification:
    """One class for each image, row or text. The other kinds of task change parts of this."""

    def __init__(self, info: TaskInfo, architecture: Architecture) -> None:
        self.info = info
        self.uses_cross_entropy = info.kind == "classification" and info.objective is None
        self._architecture = architecture
        self._at_once = max(1, _VALUES_AT_ONCE // math.prod(info.input_shape))
        self._statistics: dict[torch.device, tuple[Tensor, Tensor]] = {}
        self._head: str | None = None

    def build_model(self) -> nn.Module:
        module = self._architecture.build(self.info)
        if self._architecture.is_built_in:
            return module
        # A user's module may have lazy layers, and its output layer may be registered anywhere.
        blank = Shard(torch.ones(2, *self.info.input_shape), torch.zeros(2))
        inputs = self.raw(blank).inputs
        if any(map(is_lazy, (*module.parameters(), *module.buffers()))):
            self.outputs(module, inputs)
            Layout.of(module)  # refuses one that did not run
        if self._head is None:
            with seeded(0):
                self._head = trace_head(module, inputs, self.info.classes)
        mark_head(module, self._head)
        return module

    def batches(self, shard: Shard, size: int, generator: torch.Generator) -> Iterator[Batch]:
        order = self._order(len(shard), size, generator).to(shard.inputs.device)
        # Gathering and augmenting several batches together costs less than one at a time.
        for rows in order.split(size * max(1, self._at_once // size)) if len(order) else ():
            inputs = shard.inputs.index_select(0, rows)
            if self.info.crop_padding or self.info.mirror:
                inputs = augment(inputs, self.info.crop_padding, self.info.mirror, generator)
            raw = self.raw(Shard(inputs, shard.targets.index_select(0, rows)))
            for start in range(0, len(rows), size):
                yield Batch(raw.inputs[start : start + size], raw.targets[start : start + size])

    def steps(self, samples: int, recipe: Recipe) -> int:
        return recipe.epochs * -(-self._used(samples, recipe.batch_size) // recipe.batch_size)

    def _order(self, count: int, size: int, generator: torch.Generator) -> Tensor:
        order, used = torch.randperm(count, generator=generator), self._used(count, size)
        return order[:used] if used <= count else order.repeat(2)

    def _used(self, count: int, size: int) -> int:
        """BatchNorm cannot train on one sample: a last one is skipped, and an only one doubled."""
        if count % size != 1 or self._trains_on_one:
            return count
        return count - 1 if count > 1 else 2

    @cached_property
    def _trains_on_one(self) -> bool:
        return False

    def raw(self, shard: Shard) -> Batch:
        if self.info.modality == "text":
            return Batch(shard.inputs.long(), shard.targets.long())
        is_bytes = self.info.modality == "image" and shard.inputs.dtype == torch.uint8
        return Batch(shard.inputs / 255 if is_bytes else shard.inputs.float(), shard.targets)

    def tokens(self, text: str) -> list[int]:
        if tokenizer := self._architecture.tokenizer(self.info):
            return tokenizer.tokens(text)
        known = self.info.vocabulary[1:]
        for word in text.split():
            if word not in known and word.lower() not in known:
                raise InputError(
                    f"{word!r:.40} is not in the vocabulary of {self.info.dataset}. Choose words "
                    "that are, or add it to the dataset's keep_words."
                )
        return [1 + known.index(word if word in known else word.lower()) for word in text.split()]

    def normalise(self, inputs: Tensor) -> Tensor:
        if not self.info.mean:
            return inputs
        if inputs.device not in self._statistics:
            shape = (-1, 1, 1) if self.info.modality == "image" else (-1,)
            with torch.inference_mode(False):  # these are used again where gradients flow
                both = torch.tensor([self.info.mean, self.info.std], device=inputs.device)
                self._statistics[inputs.device] = both[0].view(shape), both[1].view(shape)
        mean, std = self._statistics[inputs.device]
        return (inputs - mean) / std

    def start_epoch(self, module: nn.Module) -> None:
        if forget := getattr(module, "forget", None):
            forget()

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, targets, ignore_index=IGNORED)

    def outputs(self, module: nn.Module, inputs: Tensor) -> Tensor:
        return self._run(module, inputs, lambda outputs: outputs)

    def predict(self, module: nn.Module, inputs: Tensor) -> Tensor:
        return self._run(module, inputs, lambda outputs: _finite(outputs).argmax(dim=-1))

    def evaluate(self, predict: Predictor, shard: Shard) -> dict[str, float]:
        right = counted = 0
        for start in range(0, len(shard), 16 * self._at_once):
            inputs, targets = self.raw(shard[start : start + 16 * self._at_once])
            counts = targets != IGNORED
            right += int(((predict(inputs).to(targets.device) == targets) & counts).sum())
            counted += int(counts.sum())
        return {"accuracy": right / max(counted, 1)}

    def _run(self, module: nn.Module, inputs: Tensor, keep: Callable[[Tensor], Tensor]) -> Tensor:
        device = next(module.parameters()).device
        size = self._evaluation_batch() * (8 if device.type == "cuda" else 1)
        training = [part for part in module.modules() if part.training]
        module.eval()
        try:
            with torch.no_grad():
                parts = inputs.split(size)
                return torch.cat([keep(module(self.normalise(x.to(device)))) for x in parts])
        finally:
            for part in training:
                part.training = True

    def _evaluation_batch(self) -> int:
        return min(max(self._at_once, 16), 512)


class NextWord(Classification):
    """The next token at every position of a window of text."""

    def _order(self, count: int, size: int, generator: torch.Generator) -> Tensor:
        """Cut the text into `size` lanes, so that each row carries on from the batch before.

        Only the first lanes are longer, so a short last batch continues the first rows.
        """
        if self.info.instructions:
            return torch.randperm(count, generator=generator)
        steps, longer = divmod(count, size)
        lanes = torch.arange(size)
        starts = lanes * steps + lanes.clamp(max=longer)
        return (starts + torch.arange(steps + 1)[:, None]).flatten()[:count]

    def _used(self, count: int, size: int) -> int:
        return count

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        targets = targets[:, : outputs.shape[1]]  # a model may leave out the padding
        if self.info.instructions:  # few places count, and a softmax is wide
            outputs, targets = outputs[targets != IGNORED], targets[targets != IGNORED]
        total = functional.cross_entropy(
            outputs.flatten(0, -2), targets.flatten(), ignore_index=IGNORED, reduction="sum"
        )
        return total / (targets != IGNORED).sum().clamp(min=1)

    def outputs(self, module: nn.Module, inputs: Tensor) -> Tensor:
        length = inputs.shape[1]
        return self._run(
            module, inputs, lambda found: functional.pad(found, (0, 0, 0, length - found.shape[1]))
        )

    def predict(self, module: nn.Module, inputs: Tensor) -> Tensor:
        def likeliest(outputs: Tensor) -> Tensor:
            best, ids = outputs.max(dim=-1)  # NaN wins
            _finite(best)
            return functional.pad(ids, (0, inputs.shape[1] - ids.shape[1]), value=ABSTAIN)

        return self._run(module, inputs, likeliest)

    def _evaluation_batch(self) -> int:
        return max(1, 2**24 // (self.info.input_shape[0] * self.info.classes))  # 64 MB of logits


class Forecasting(Classification):
    """The next rows of a series, in scaled units."""

    @cached_property
    def _trains_on_one(self) -> bool:
        with seeded(0):
            parts = self.build_model().modules()
        return not any(isinstance(part, _BatchNorm) for part in parts)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(outputs, targets)

    def predict(self, module: nn.Module, inputs: Tensor) -> Tensor:
        return self._run(module, inputs, _finite)

    def evaluate(self, predict: Predictor, shard: Shard) -> dict[str, float]:
        inputs, targets = self.raw(shard)
        baseline = persistence(self.info, inputs)
        return errors(predict(inputs), targets) | errors(baseline, targets, "persistence_")


def _finite(outputs: Tensor) -> Tensor:
    if not outputs.isfinite().all():
        raise Diverged("the model's outputs are not finite")
    return outputs
