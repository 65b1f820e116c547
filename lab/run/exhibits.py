"""What a report shows that the records do not hold. It is stored when the run ends."""

from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import Tensor

from ...attacks.attack import Recall
from ...core.errors import Diverged
from ...core.packing import State
from ...core.task import ABSTAIN, IGNORED, Batch, Predictor, TaskInfo
from ...core.words import spell
from .parts import RunParts

_SAMPLES = {"image": 8, "table": 4, "text": 4, "series": 3}
_MOST_WORDS = 14
_MOST_TOKENS = 128  # of a separate text, which may hold the trigger anywhere
_MOST_COLUMNS = 12


def gather_exhibits(parts: RunParts, predict: Predictor, recall: Recall) -> State:
    """By the name of the report's section."""
    return {
        "attack": _triggered_samples(parts, predict, recall),
        "explanations": _floral_views(parts),
    }


def _triggered_samples(parts: RunParts, predict: Predictor, recall: Recall) -> State:
    attack, info = parts.attack, parts.task.info
    found = attack.examples(parts.data.test, recall, _SAMPLES[info.modality])
    if found is None or attack.trigger is None or not parts.attackers:
        return {}
    clean, triggered = found
    said: list[Tensor | None] = [None, None]
    with suppress(Diverged), torch.no_grad():
        said = [predict(x.to(parts.model.device)).cpu() for x in (clean.inputs, triggered)]
    wanted = attack.trigger.goal(attack.setting).relabel(clean.targets)
    shown: State = {"note": attack.trigger.describe(attack.setting), "modality": info.modality}
    if info.modality == "series":
        return shown | _series(info, clean, triggered, wanted, said)
    count = len(triggered)
    if info.instructions:  # a model says something at every place, and only a reply's count
        said = [
            ids if ids is None else ids.where(reply.cpu() != IGNORED, IGNORED)
            for ids, reply in zip(said, (clean.targets, wanted), strict=True)
        ]
    truth, goal, *answers = (_names(info, ids, count) for ids in (clean.targets, wanted, *said))
    shown |= {"truth": truth, "wanted": goal, "said": answers}
    if info.modality == "image":
        return shown | {"inputs": [clean.inputs, triggered]}
    return shown | {"inputs": _as_text(info, clean.inputs, triggered)}


def _floral_views(parts: RunParts) -> State:
    """Each `floral` stage's last round."""
    return {
        label: {**saved["memory"]["view"], "conjuncts": saved["memory"].get("conjuncts", [])}
        for label, saved in parts.pipeline.state().items()
        if parts.pipeline.stages[label].name == "floral" and "view" in saved["memory"]
    }


def _names(info: TaskInfo, ids: Tensor | None, count: int) -> list[str]:
    if ids is None:
        return ["diverged"] * count
    if info.instructions:
        return spell(info, ids.tolist())
    names = info.vocabulary if info.kind == "next_word" else info.class_names
    special = {ABSTAIN: "abstains", IGNORED: "nothing"}
    last = ids.reshape(count, -1)[:, -1].tolist()
    return [special.get(i) or (names[i] if names else str(i)) for i in last]


def _as_text(info: TaskInfo, clean: Tensor, triggered: Tensor) -> list[list[str]]:
    if info.modality == "table":
        changed = (clean != triggered).any(dim=0).nonzero()[:_MOST_COLUMNS, 0].tolist()
        names = info.feature_names or range(clean.shape[1])
        return [
            [", ".join(f"{names[at]}: {row[at]:.4g}" for at in changed) for row in rows.tolist()]
            for rows in (clean, triggered)
        ]
    running = info.kind == "next_word" and not info.instructions
    part = slice(-_MOST_WORDS, None) if running else slice(_MOST_TOKENS)
    return [
        spell(info, ([i for i in row if i][part] for row in rows.tolist()))
        for rows in (clean, triggered)
    ]


def _series(
    info: TaskInfo, clean: Batch, triggered: Tensor, wanted: Tensor, said: Sequence[Tensor | None]
) -> State:
    """One input column that the trigger marks, and the first forecast one, which it may be."""
    marked = (clean.inputs != triggered).flatten(0, 1).any(dim=0)
    output = info.target_features[0]
    column = output if marked[output] else int(marked.int().argmax())
    return {
        "columns": [info.feature_names[column], info.feature_names[output]],
        "inputs": [clean.inputs[..., column], triggered[..., column]],
        "said": [None if forecast is None else forecast[..., 0] for forecast in said],
        "truth": clean.targets[..., 0],
        "wanted": wanted[..., 0],
    }
