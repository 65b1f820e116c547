"""BackdoorIndicator: plant a task in the model, and flag the clients that fail to forget it.

Li and Dai, USENIX Security 2024.

Before each broadcast the server trains the global model to give fixed random labels to images from
outside the task. It keeps the BatchNorm statistics of that training to itself, and sends the old
ones. Honest training erodes the planted task, while training a backdoor tends to preserve the part
with the backdoor's target label.

Each client's model is then run on the planted images with the server's statistics. Its score is
its best accuracy on any one label, and it is flagged if that reaches `threshold`. The round's note
`planted` is that score for the broadcast model: below the threshold, the planting has failed.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core import seeds
from ...core.errors import InputError
from ...core.optim import SGD
from ...core.search import Choice, Range
from ...core.task import Batch
from ...core.updates import Updates, Verdict
from ..base import Defense
from ..context import Context, DefenseSetting
from ..registry import defense
from ._scores import median

_MILESTONES = (10, 20, 30, 160)
_FEW_IMAGES = 20  # with fewer, 95% of a label's images means every one


@defense("indicator")
class Indicator(Defense):
    pool: str | None = Field(None, description="Dataset to plant; seeded noise images if unset.")
    pool_path: str | None = Field(None, description="A local copy of that dataset.")
    samples: int = Field(800, ge=2, le=100_000, description="Images planted.")
    mu: float = Field(
        0.4, ge=0, le=1e6, description="Twice the weight of the distance from the model."
    )
    epochs: int = Field(200, ge=1, le=10_000, description="Most epochs of planting in a round.")
    lr: float = Field(0.005, gt=0, le=1e6, description="Learning rate of planting.")
    batch_size: int = Field(64, ge=2, le=1_000_000, description="Images in a step of planting.")
    threshold: float = Field(0.95, gt=0, le=1, description="Accuracy on a label that is flagged.")
    clip: bool = Field(False, description="Clip the updates that stay to their median norm.")

    needs = ("model", "classifier", "images")
    search_ranges = {
        "threshold": Range(0.6, 1.0),
        "mu": Range(0.1, 1.0, log=True),
        "clip": Choice(False, True),
    }
    revision = 2
    assumes = "The model has BatchNorm, and room to learn random labels beside its task."
    cost = "Up to `epochs` passes of training before each round's clock starts, and K evaluations."
    differs = (
        "The authors plant CIFAR-100, or CIFAR-10 in other tasks; so does `compat: backfed`, "
        "except on the digits. They start planting 110 rounds before the attack, and here it "
        "starts with the run. Planting stops once the loss has settled, as in BackFed, which also "
        "uses mu = 0.1, clips, and plants 768 images."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        # The digits come with the package, and are there for runs that download nothing.
        pool = {"cifar10": "cifar100", "digits": None}.get(dataset, "cifar10")
        return {"mu": 0.1, "clip": True, "pool": pool}

    def check(self, setting: DefenseSetting) -> list[str]:
        assert setting.task
        info = setting.task.info
        if self.pool == info.dataset:
            raise InputError(
                f"indicator: pool is {self.pool}, the task's own dataset, and the planted images "
                f"must come from outside the task. Name another, or leave it out for noise."
            )
        if self.pool is None and self.pool_path is not None:
            raise InputError(
                f"indicator: pool_path is {self.pool_path}, but pool does not say what it holds. "
                f"Set pool to the dataset's name, or to images for a folder of pictures."
            )
        count = len(self._images(setting))
        warnings = []
        if not any(entry.name.endswith("running_var") for entry in setting.layout.buffers):
            if info.base:
                raise InputError(
                    "indicator keeps its planted task in BatchNorm's statistics, and this "
                    "pretrained model trains none. Choose another defense, or a model with "
                    "BatchNorm and task.model.train=all."
                )
            warnings.append(
                "indicator: this model has no BatchNorm, so nothing separates the planted task "
                "from the real one. Accuracy and detection may both suffer."
            )
        if count < _FEW_IMAGES * info.classes:
            warnings.append(
                f"indicator: {count} images leave only {count / info.classes:.1f} for each of "
                f"{info.classes} labels, so honest clients may be flagged by chance."
            )
        return warnings

    def before_broadcast(self, context: Context) -> Tensor:
        setting, model = context.setting, context.setting.model
        assert model and setting.task
        if "images" not in context.state:
            context.state["images"] = self._images(setting)
        images = context.state["images"] = context.state["images"].to(setting.device)
        order = torch.randperm(len(images), generator=seeds.generator(setting.seed, "indicator"))
        planted = Batch(images, (order % setting.task.info.classes).to(setting.device))

        model.load(context.vector)
        with seeds.seeded(context.seed("dropout"), device=model.device), torch.enable_grad():
            epochs = self._plant(planted, context)
        diverged = not bool(model.vector.isfinite().all())
        if diverged:
            model.load(context.vector)
        width = setting.layout.trainable
        context.memo.update(planted=planted, statistics=model.vector[width:].clone())
        best, _ = _best_label(planted, setting)
        context.notes.update(
            pool=self.pool or "noise", epochs=epochs, planted=best, diverged=diverged
        )
        return torch.cat([model.parameters, context.vector[width:]])

    def screen(self, updates: Updates, context: Context) -> Verdict:
        model = context.setting.model
        assert model
        found = []
        for row in range(len(updates)):
            torch.add(context.parameters, updates.row(row), out=model.parameters)
            model.vector[updates.width :] = context.memo["statistics"]
            found.append(_best_label(context.memo["planted"], context.setting))
        scores, labels = torch.tensor(found, dtype=torch.float64).T
        return Verdict(scores < self.threshold, scores, {"label": labels})

    def transform(self, updates: Updates, context: Context) -> Updates:
        if not self.clip:
            return updates
        bound = context.notes["bound"] = median(updates.norms)
        return updates.clipped(bound)

    def _images(self, setting: DefenseSetting) -> Tensor:
        assert setting.task
        if self.pool is None:
            random = seeds.generator(setting.seed, "indicator", "noise")
            return torch.rand(self.samples, *setting.task.info.input_shape, generator=random)
        if setting.load_pool is None:
            raise InputError(
                f"indicator: pool is {self.pool}, but nothing here can load a dataset. "
                f"Leave pool out to plant noise images."
            )
        images = setting.load_pool(self.pool, self.pool_path, self.samples)
        if len(images) < 2:
            raise InputError(f"indicator: the pool {self.pool} has under 2 images. Give it more.")
        return images

    def _plant(self, planted: Batch, context: Context) -> int:
        """Train the scratch model, and return the epochs taken.

        The clients' loop would augment the images, which must be learned exactly as they are.
        """
        task, model = context.setting.task, context.setting.model
        assert task and model
        optimizer = SGD([model.parameters], momentum=0.9, weight_decay=5e-4)
        inputs, random = task.normalise(planted.inputs), context.generator("batches")
        previous, settled = torch.inf, 0
        model.module.train()
        for epoch in range(self.epochs):
            lr = self.lr * 0.8 ** sum(epoch >= cut for cut in _MILESTONES)
            losses = []
            order = torch.randperm(len(inputs), generator=random).to(model.device)
            for rows in order.split(self.batch_size):
                if len(rows) == 1:  # BatchNorm cannot train on one image
                    continue
                model.zero_gradient()
                loss = task.loss(model.module(inputs[rows]), planted.targets[rows])
                loss.backward()
                drift = model.parameters - context.parameters
                distance = drift.norm()
                model.gradient.addcdiv_(drift, distance.clamp(min=1e-12), value=self.mu / 2)
                optimizer.step([model.gradient], lr)
                losses.append(loss.detach() + self.mu / 2 * distance)
            current = float(torch.stack(losses).mean())
            settled = 0 if abs(current - previous) >= 1e-3 else settled + 1
            if settled == 10:
                return epoch + 1
            previous = current
        return self.epochs


def _best_label(planted: Batch, setting: DefenseSetting) -> tuple[float, int]:
    """The scratch model's highest accuracy on the images of one label, and that label."""
    assert setting.task and setting.model
    outputs = setting.task.outputs(setting.model.module, planted.inputs)
    labels = planted.targets.cpu()
    right = (outputs.argmax(dim=1).cpu() == labels).double()
    best, label = (labels.bincount(right) / labels.bincount()).max(dim=0)
    return float(best), int(label)
