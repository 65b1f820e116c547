import math

import torch
from torch import nn

from fedsiege.plugins import (
    Architecture,
    Objective,
    Samples,
    Shard,
    Source,
    TaskInfo,
    dataset,
    model,
    objective,
)


@dataset("blobs")
class Blobs(Source):
    """Three clouds of points."""

    def default_model(self):
        return "linear"

    def read(self, path):
        labels = torch.arange(900) % 3
        points = torch.randn(900, 4, generator=torch.Generator().manual_seed(0))
        samples = Shard(points + 3 * torch.eye(4)[labels], labels)
        info = TaskInfo(
            dataset=self.name,
            kind="classification",
            modality="table",
            input_shape=(4,),
            classes=3,
            feature_names=("a", "b", "c", "d"),
        )
        return Samples(info, train=samples[:750], test=samples[750:])


@model("linear")
class Linear(Architecture):
    """Logistic regression."""

    modalities = ("image", "table")

    def build(self, info):
        return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(info.input_shape), info.classes))


@objective("smoothed")
class Smoothed(Objective):
    """Label smoothing under Adagrad, scored by the worst class too."""

    smoothing: float = 0.1

    def loss(self, outputs, targets):
        return nn.functional.cross_entropy(outputs, targets, label_smoothing=self.smoothing)

    def optimizer(self, parameters, recipe):
        return torch.optim.Adagrad(parameters, lr=recipe.lr)

    def metrics(self, predictions, targets):
        recalls = [(predictions[targets == c] == c).float().mean() for c in targets.unique()]
        return {"worst_recall": min(recalls)}
