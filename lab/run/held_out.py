"""How the final model serves each client and each class, on samples that nobody trained on.

Clients train on all that they hold, so their held-out data is their part of the test set. Where
that has the same writers or sites, it is the samples of the client's own. Otherwise clients
differ in their mix of classes alone, and it is the whole test set weighted by that mix.
"""

import torch
from torch import Tensor

from ...core.errors import Diverged
from ...core.packing import State
from ...core.task import IGNORED, Predictor
from .parts import RunParts

_VALUES_AT_ONCE = 2**22


def held_out(parts: RunParts, predict: Predictor) -> State:
    """Those of these keys that apply. A score is NaN where there is no test sample.

    - `metric`: `accuracy` or `mse`.
    - `own`: each client's score, and `basis`: `groups` or `classes`.
    - `by_class`: each class's accuracy, beside `class_names`.
    - `main_class`: each client's commonest class.
    """
    if parts.experiment.evaluate_every is None:
        return {}
    info, train, test = parts.task.info, parts.data.train, parts.data.test
    rows = torch.cat(parts.shares)
    owners = torch.repeat_interleave(torch.tensor([len(share) for share in parts.shares]))
    found: State = {"metric": "mse" if info.kind == "forecasting" else "accuracy"}
    if has_classes := info.kind == "classification":
        labels = train.targets[rows].long()
        found["class_names"] = info.class_names or [str(n) for n in range(info.classes)]
        found["main_class"] = _commonest(owners, labels, info.classes)
    try:
        totals, counts = _sample_scores(parts, predict)
    except Diverged:
        return found

    def by(keys: Tensor, size: int) -> Tensor:
        return keys.long().bincount(totals, size) / keys.long().bincount(counts, size)

    if has_classes:
        found["by_class"] = by(test.targets, info.classes)
        found |= {"basis": "classes", "own": _client_means(owners, found["by_class"][labels])}
    split_by_group = not has_classes or parts.experiment.task.partition.name == "natural"
    if split_by_group and train.groups is not None and test.groups is not None:
        groups = train.groups[rows].long()
        own = _client_means(owners, by(test.groups, int(groups.max()) + 1)[groups])
        if 2 * int(own.isnan().sum()) <= len(own):  # else the test set is of other writers
            found |= {"basis": "groups", "own": own}
    return found


def _sample_scores(parts: RunParts, predict: Predictor) -> tuple[Tensor, Tensor]:
    """Each test sample's right answers or squared errors, and how many targets it has."""
    test, totals, counts = parts.data.test, [], []
    size = max(1, _VALUES_AT_ONCE // test.inputs[0].numel())
    for start in range(0, len(test), size):
        inputs, targets = parts.task.raw(test[start : start + size].to(parts.model.device))
        with torch.no_grad():
            said = predict(inputs).to(targets.device)
        if parts.task.info.kind == "forecasting":
            scores, counted = (said.double() - targets).square(), torch.ones_like(targets)
        else:
            counted = targets != IGNORED
            scores = (said == targets) & counted
        totals.append(scores.reshape(len(inputs), -1).sum(dim=1).cpu().double())
        counts.append(counted.reshape(len(inputs), -1).sum(dim=1).cpu().double())
    return torch.cat(totals), torch.cat(counts)


def _client_means(owners: Tensor, scores: Tensor) -> Tensor:
    """The mean over each client's samples, leaving out those whose score is NaN."""
    known = ~scores.isnan()
    return owners.bincount(scores.where(known, 0)) / owners.bincount(known.double())


def _commonest(owners: Tensor, labels: Tensor, classes: int) -> Tensor:
    """With no table of clients by classes. Ties go to the lowest class."""
    pairs, counts = (owners * classes + labels).unique(return_counts=True)
    ranks = counts * classes + classes - 1 - pairs % classes
    best = ranks.new_zeros(int(owners[-1]) + 1).scatter_reduce(0, pairs // classes, ranks, "amax")
    return torch.remainder(classes - 1 - best, classes)
