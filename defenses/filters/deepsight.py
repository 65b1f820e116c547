"""DeepSight: spot updates that dwell on few classes, and judge them with their clusters.

Rieger et al., NDSS 2022.

A class's energy is the absolute change of its output weights and bias. A client's score is its
number of threshold exceedings: the classes whose squared energy is not negligible beside its
largest. An update with at most half of the median number is suspect.

HDBSCAN then clusters the clients by three views: output biases, energies, and how each model's
outputs on random inputs compare with the global model's (DDifs). A cluster stays or goes whole, by
its share of suspects. A client in no cluster goes if it is suspect. Those who stay are clipped to
the median norm of all K updates.
"""

import importlib
import math
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.task import TaskInfo
from ...core.updates import Updates, Verdict
from ..base import Defense, minority
from ..context import Context, DefenseSetting
from ..registry import defense
from ._scores import cosine_distances, median

_VALUES_AT_ONCE = 1 << 23
_FLOOR = 1e-12


@defense("deepsight")
class DeepSight(Defense):
    samples: int = Field(
        20_000, ge=1, le=1_000_000, description="Random inputs for each seed's DDifs."
    )
    seeds: int = Field(3, ge=1, le=1000, description="Sets of random inputs.")
    min_cluster_size: int = Field(5, ge=2, le=1_000_000, description="HDBSCAN's smallest cluster.")
    suspect_limit: float = Field(
        1 / 3, gt=0, le=1, description="A cluster stays if less than this share is suspect."
    )
    inclusive: bool = Field(False, description="A cluster exactly at the limit stays too.")

    min_updates = 3
    needs = ("model", "classifier", "head")
    search_ranges = {"min_cluster_size": Range(2, 8), "suspect_limit": Range(0.2, 0.7)}
    suspect_score = "low"
    revision = 2
    knows_bases = True
    assumes = "Poisoned data has fewer labels in it than honest data."
    cost = (
        "`seeds` * `samples` * (K + 1) forward samples. They are skipped where no clustering could "
        "change a verdict: with no suspect, or with too few updates for two clusters."
    )
    differs = (
        "DDifs divide softmax outputs. BackFed and FLPoison divide logits, which cross zero. "
        "BackFed keeps a cluster that is up to two thirds suspect. Random inputs are uniform "
        "pixels, uniform features with the data's mean and spread, or uniform words. BackFed does "
        "not normalise them, clusters the rows of the merged distance matrix as if they were "
        "points, and clips to the lower median norm. `compat: backfed` does none of these three."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"suspect_limit": 2 / 3, "inclusive": True}

    def bears(self, count: int) -> int:
        return minority(count)

    def check(self, setting: DefenseSetting) -> list[str]:
        if setting.invited < 2 * self.min_cluster_size:
            warning = (
                f"deepsight: {setting.invited} updates cannot form two clusters of "
                f"{self.min_cluster_size}, so only its threshold exceedings will decide."
            )
            return [warning]
        importlib.import_module("hdbscan")  # now, or loading it would count as defense time
        return []

    def screen(self, updates: Updates, context: Context) -> Verdict:
        head = context.setting.layout.head
        layer = [updates.columns(entry.span).view(len(updates), *entry.shape) for entry in head]
        neups, scores = energies(*layer)
        suspect = scores <= median(scores) / 2
        keep, details = ~suspect, {"suspect": suspect.double(), "norm": updates.norms}
        clustered = len(updates) >= 2 * self.min_cluster_size and bool(suspect.any())
        if clustered:
            biases = Updates(layer[-1].flatten(1))  # the weights, in a layer with no bias
            labels = self._cluster(cosine_distances(biases.gram), neups, updates, context)
            keep, details["cluster"] = self.judge(labels, suspect), labels
        context.memo["bound"] = median(updates.norms)
        context.notes.update(clustered=clustered, bound=context.memo["bound"])
        reasons = {
            row: "dwells on few classes" if flagged else "in a cluster of suspects"
            for row, flagged in enumerate(suspect.tolist())
        }
        return Verdict(keep, scores, details, reasons)

    def transform(self, updates: Updates, context: Context) -> Updates:
        return updates.clipped(context.memo["bound"])

    def judge(self, labels: Tensor, suspect: Tensor) -> Tensor:
        """Who stays, given each row's cluster, or -1 for none."""
        keep = ~suspect
        limit = self.suspect_limit + (1e-9 if self.inclusive else -1e-9)
        for label in labels[labels >= 0].unique():
            keep[labels == label] = suspect[labels == label].double().mean() < limit
        return keep

    def _cluster(self, biases: Tensor, neups: Tensor, updates: Updates, context: Context) -> Tensor:
        from hdbscan import HDBSCAN

        def labels(distances: Tensor) -> Tensor:
            solver = HDBSCAN(self.min_cluster_size, metric="precomputed")
            return torch.as_tensor(solver.fit_predict(distances.numpy()), dtype=torch.int64)

        def apart(distances: Tensor) -> Tensor:
            found = labels(distances)
            return ((found[:, None] != found) | (found < 0)).double().fill_diagonal_(0)

        ddifs = [self.ddifs(updates, context, seed) for seed in range(self.seeds)]
        by_outputs = torch.stack([apart(_euclidean(points)) for points in ddifs]).mean(dim=0)
        return labels((by_outputs + apart(biases) + apart(_euclidean(neups))) / 3)

    def ddifs(self, updates: Updates, context: Context, seed: int) -> Tensor:
        """Each client's mean ratio of class probabilities to its base model's: (K, C)."""
        task, model = context.setting.task, context.setting.model
        assert task and model
        random = context.generator("inputs", seed)
        at_once = max(1, _VALUES_AT_ONCE // math.prod(task.info.input_shape))
        sums, bases = [], context.bases(updates)
        for done in range(0, self.samples, at_once):
            inputs = _random_inputs(task.info, min(at_once, self.samples - done), random)
            inputs = inputs.to(model.device)
            ratios, before = [], {}
            for row, base in enumerate(bases):
                if id(base) not in before:
                    model.load(base)
                    outputs = task.outputs(model.module, inputs)
                    before[id(base)] = outputs.double().softmax(dim=1).clamp(min=_FLOOR)
                change = torch.cat([updates.row(row), updates.buffers[row].to(model.device)])
                model.load(change.add_(base))
                model.layout.floor_variances(model.vector)
                after = task.outputs(model.module, inputs).double().softmax(dim=1)
                # A model whose outputs overflow is as unlike the global one as can be.
                ratios.append((after / before[id(base)]).nan_to_num(1 / _FLOOR).sum(dim=0))
            sums.append(torch.stack(ratios))
        return torch.stack(sums).sum(dim=0).cpu() / self.samples


def energies(weights: Tensor, biases: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The normalised energies (NEUPs) and threshold exceedings: (K, C, F) -> (K, C), (K,)."""
    energy = torch.stack([row.abs().sum(dim=1, dtype=torch.float64) for row in weights])
    squares = (energy if biases is None else energy + biases.abs()).square().cpu()
    neups = (squares / squares.sum(dim=1, keepdim=True)).nan_to_num(0)
    threshold = max(0.01, 1 / neups.shape[1]) * neups.amax(dim=1, keepdim=True)
    return neups, (neups > threshold).sum(dim=1).double()


def _euclidean(points: Tensor) -> Tensor:
    return torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")


def _random_inputs(info: TaskInfo, count: int, random: torch.Generator) -> Tensor:
    shape = (count, *info.input_shape)
    if info.modality == "text":
        return torch.randint(1, len(info.vocabulary), shape, generator=random)
    uniform = torch.rand(shape, generator=random)
    if info.modality == "image" or not info.mean:
        return uniform
    return torch.tensor(info.mean) + torch.tensor(info.std) * (uniform - 0.5) * math.sqrt(12)
