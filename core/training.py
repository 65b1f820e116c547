"""The one training loop. Attacks and client-side defenses change it through hooks."""

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .backprop import backpropagation
from .model import Model
from .optim import SGD, Adam, Optimizer
from .recipe import Recipe
from .seeds import seeded
from .task import Batch, Shard, Task
from .work import Work


@dataclass
class Loop:
    """What a hook sees. Epochs and steps count from 0, and a hook may set `stop`."""

    work: Work
    model: Model
    recipe: Recipe
    lr: float = 0.0
    epoch: int = 0
    step: int = 0
    step_in_epoch: int = 0
    stop: bool = False

    def forward(self, inputs: Tensor) -> Tensor:
        """The model's outputs for raw inputs. Normalising here keeps it after every trigger."""
        outputs: Tensor = self.model.module(self.work.task.normalise(inputs))
        return outputs

    def task_loss(self, batch: Batch) -> Tensor:
        return self.work.task.loss(self.forward(batch.inputs), batch.targets)


class Hook:
    """Override any of these. Hooks run in the order given."""

    def revise(self, recipe: Recipe) -> Recipe:
        """Replace the recipe, before the optimiser is made."""
        return recipe

    def batch(self, loop: Loop, batch: Batch) -> Batch:
        """Replace a raw batch, after augmentation and before normalisation."""
        return batch

    def loss(self, loop: Loop, loss: Tensor) -> Tensor:
        """Replace the loss."""
        return loss

    def gradient(self, loop: Loop) -> None:
        """Edit `loop.model.gradient` in place."""

    def after_step(self, loop: Loop) -> None:
        """Edit `loop.model.parameters` in place."""

    def after_epoch(self, loop: Loop) -> None:
        """After each epoch's last step."""

    def end(self, loop: Loop) -> None:
        """After the last step. `loop.step` is now the number of steps taken."""


def train(
    work: Work,
    hooks: Sequence[Hook] = (),
    *,
    recipe: Recipe | None = None,
    model: Model | None = None,
    shard: Shard | None = None,
    only: Collection[str] | None = None,
    objective: Callable[[Loop, Batch], Tensor] = Loop.task_loss,
    stream: str = "train",
) -> int:
    """Train a model from where it stands, and return the number of steps taken.

    The recipe, model and shard default to the work's own. `only` names the parameters to move.
    `stream` keys the shuffling, augmentation and dropout, so a pass with a stream of its own
    leaves every other pass as it would have been.
    """
    recipe, model = recipe or work.recipe, model or work.model
    for hook in hooks:
        recipe = hook.revise(recipe)
    if not (recipe.epochs or hooks):
        return 0
    shard = work.shard if shard is None else shard
    spans, moved = [slice(None)], None
    if only is not None:
        entries = [entry for entry in model.layout.parameters if entry.name in only]
        spans, moved = [e.span for e in entries], [model.tensors[e.name] for e in entries]
    tensors = [model.parameters[span] for span in spans]
    own = getattr(work.task, "optimizer", None)  # a plugin's objective may bring one
    optimizer: Optimizer = (own and own(tensors, recipe)) or _optimizer(recipe, tensors)
    gradients = [model.gradient[span] for span in spans]
    loop = Loop(work, model, recipe, recipe.lr)
    order = work.generator(stream, "batches")
    half = recipe.mixed_precision and model.device.type == "cuda"
    # cuDNN's recurrent layers may autocast to float16, whose gradients would need scaling.
    half = half and not any(isinstance(part, nn.RNNBase) for part in model.module.modules())

    usual = objective is Loop.task_loss and only is None
    direct = _without_autograd(work.task, model, hooks) if usual else None

    def differentiate(batch: Batch) -> None:
        if direct and batch.targets.dtype == torch.int64:
            if hooks:
                model.gather()
            direct(work.task.normalise(batch.inputs), batch.targets)
            return
        model.zero_gradient()
        if half:  # bfloat16 has float32's range, so gradients need no loss scaling
            with torch.autocast("cuda", torch.bfloat16):
                loss = objective(loop, batch)
        else:
            loss = objective(loop, batch)
        for hook in hooks:
            loss = hook.loss(loop, loss)
        loss.backward(inputs=moved)
        model.gather()

    def step(batch: Batch) -> None:
        for hook in hooks:
            batch = hook.batch(loop, batch)
        differentiate(batch)
        for hook in hooks:
            hook.gradient(loop)
        if recipe.clip_gradient is not None:
            model.gradient.mul_((recipe.clip_gradient / model.gradient.norm()).clamp(max=1))
        optimizer.step(gradients, loop.lr)
        for hook in hooks:
            hook.after_step(loop)

    draws = seeded(work.seed, stream, "dropout", device=model.device)
    with nullcontext() if direct and not hooks else draws, torch.enable_grad():
        for epoch in range(recipe.epochs):
            loop.epoch, loop.lr, loop.step_in_epoch = epoch, recipe.lr_in(epoch), 0
            model.module.train()
            work.task.start_epoch(model.module)
            for batch in work.task.batches(shard, recipe.batch_size, order):
                work.interrupt()
                step(batch)
                loop.step += 1
                loop.step_in_epoch += 1
                work.steps += 1
                loop.stop |= work.watch.out_of_time()
                if loop.stop:
                    break
            for hook in hooks:
                hook.after_epoch(loop)
            if loop.stop:
                break
        for hook in hooks:
            hook.end(loop)
    return loop.step


def _without_autograd(
    task: Task, model: Model, hooks: Sequence[Hook]
) -> Callable[[Tensor, Tensor], None] | None:
    if not getattr(task, "uses_cross_entropy", False):
        return None
    if any(getattr(hook.loss, "__func__", None) is not Hook.loss for hook in hooks):
        return None
    return backpropagation(model.module, flat=len(task.info.input_shape) == 1)


def _optimizer(recipe: Recipe, tensors: Sequence[Tensor]) -> Optimizer:
    if recipe.optimizer == "sgd":
        return SGD(tensors, recipe.momentum, recipe.weight_decay)
    return Adam(tensors, weight_decay=recipe.weight_decay, decoupled=recipe.optimizer == "adamw")
