"""What can be known of a pipeline before its first round."""

from collections import Counter
from collections.abc import Sequence

from ..core.errors import InputError
from .base import HOOKS, Defense, Need
from .context import DefenseSetting, not_for_buffers
from .privacy._pairing import check_secure_sum

MOST_UPDATES = 10_000
"""A stage that is left too few rows even with this many updates is taken never to run."""
_SEE_THE_MODEL = ("after_step", "without_step", "predictor")


def labels(stages: Sequence[Defense]) -> list[str]:
    """Each stage's name. A repeated one is numbered: `nnm`, `nnm#2`."""
    seen: Counter[str] = Counter()
    names = []
    for stage in stages:
        seen[stage.name] += 1
        names.append(stage.name if seen[stage.name] == 1 else f"{stage.name}#{seen[stage.name]}")
    return names


def check(stages: Sequence[Defense], setting: DefenseSetting) -> list[str]:
    """Raise `InputError` if the pipeline can never work, and return its warnings."""
    check_stages(stages)
    warnings = []
    for stage in stages:
        if setting.asynchronous and (reason := needs_rounds(stage)):
            raise InputError(not_for_buffers(stage.name, reason))
        for need in stage.needs:
            if lack := _lack(need, setting):
                raise InputError(f"{stage.name} needs {lack}")
        if not stage.allows_running_statistics:
            _refuse_running_statistics(stage, setting)
        warnings += stage.check(setting)
    predicting = [stage.name for stage in stages if stage.overrides("predictor")]
    if len(predicting) > 1:
        warnings.append(
            f"{' and '.join(predicting)} each change how the model predicts. "
            f"In a round where several do, only the last one applies."
        )
    return warnings


def is_blind_to_bases(stage: Defense) -> bool:
    """Whether it sees the rows, and its own class does not say that it allows for their age."""
    sees_rows = any(map(stage.overrides, ("prepare", "screen", "transform", "aggregate", "adjust")))
    return sees_rows and not vars(type(stage)).get("knows_bases")


def needs_rounds(stage: Defense) -> str | None:
    """Why it cannot run asynchronously, as far as that shows before it has run."""
    if vars(type(stage)).get("knows_bases"):
        return None
    if stage.sums_rows:
        return "keeps a sum of all updates"
    if stage.overrides("before_broadcast") or stage.overrides("extras"):
        return "ties each round's updates to that round's broadcast"
    if is_blind_to_bases(stage) and "model" in stage.needs:
        return "runs the model beside the updates"
    if is_blind_to_bases(stage) and any(map(stage.overrides, _SEE_THE_MODEL)):
        return "sees the global model beside the updates"
    return None


def fewest_updates(stages: Sequence[Defense]) -> tuple[int, str]:
    """The fewest updates with which no fallback is certain, and the stage that needs them."""
    strictest = stages[0] if stages else None
    for count in range(1, MOST_UPDATES):
        starved = _first_starved(stages, count)
        if starved is None:
            return count, strictest.name if strictest else "fedavg"
        strictest = starved
    assert strictest is not None
    raise InputError(
        f"{strictest.name} needs {strictest.min_updates} updates, but the stages before it in "
        f"[{', '.join(stage.name for stage in stages)}] never pass on that many. "
        f"Let them keep more, or put {strictest.name} first."
    )


def _first_starved(stages: Sequence[Defense], count: int) -> Defense | None:
    for stage in stages:
        if count < stage.min_updates:
            return stage
        count = stage.most_rows(count)
    return None


def check_stages(stages: Sequence[Defense]) -> None:
    """Raise `InputError` for what is wrong whatever the setting."""
    for stage in stages:
        if not any(map(stage.overrides, HOOKS)):
            raise InputError(
                f"{stage.name} overrides none of a defense's hooks, so it would be plain averaging "
                f"under another name. Check its methods' names against {', '.join(HOOKS)}."
            )
    check_secure_sum(stages)
    _check_order(stages)
    _check_pairs(stages)


def _check_pairs(stages: Sequence[Defense]) -> None:
    summing = next((stage.name for stage in stages if stage.sums_rows), None)
    for stage in stages:
        combines = stage.overrides("aggregate") and not stage.filters_by_weight
        if summing and stage.defends and (stage.mixes or combines):
            raise InputError(
                f"{summing} adds every accepted update to its memory, so an attacker would reach "
                f"the model past {stage.name}, which does not reject what it leaves out. Put a "
                f"filter such as multi_krum, or norm_clipping, beside {summing} instead."
            )
    rolling = next((stage.name for stage in stages if getattr(stage, "rollback", False)), None)
    if rolling and any(stage.name == "challenge" for stage in stages):
        raise InputError(
            f"{rolling}'s rollback would return to a model that holds challenge's noise, which "
            f"would then stay in it. Give {rolling} the option rollback: false."
        )


def _check_order(stages: Sequence[Defense]) -> None:
    aggregator = mixer = None
    for stage in stages:
        if mixer and stage.tracks_clients:
            raise InputError(
                f"{stage.name} remembers each client, but follows {mixer}, which mixes their "
                f"updates. Remove {mixer}, or put it after {stage.name} if that is a filter."
            )
        if stage.mixes:
            mixer = stage.name
        if aggregator and stage.overrides("aggregate"):
            raise InputError(
                f"{aggregator} and {stage.name} both combine the updates into one, and a "
                f"pipeline can do that only once. Remove one of them."
            )
        if aggregator and stage.reads_rows:
            raise InputError(
                f"{stage.name} works on single updates, but follows {aggregator}, which has "
                f"combined them. Put {stage.name} before {aggregator}."
            )
        if stage.overrides("aggregate"):
            aggregator = stage.name


def _refuse_running_statistics(stage: Defense, setting: DefenseSetting) -> None:
    for entry in setting.layout.buffers:
        if entry.name.endswith(("running_mean", "running_var")):
            raise InputError(
                f"{stage.name} cannot protect running statistics such as this model's "
                f"{entry.name}. Choose a model without BatchNorm, or put GroupNorm in its place, "
                "as task.model.norm=group does in resnet18 and vgg11."
            )


def _lack(need: Need, setting: DefenseSetting) -> str | None:
    """What is missing, as the end of a sentence that starts with "NAME needs"."""
    if need == "head":
        if setting.layout.head:
            return None
        if frozen := setting.layout.frozen_head:
            return (
                f"updates of the output layer, but this model's, {frozen}, is frozen. Train that "
                "layer, or choose another defense."
            )
        return (
            "an output layer, but this model's outputs do not come from a matrix. "
            "Choose another model or defense."
        )
    if need == "root":
        if setting.root is not None and len(setting.root):
            return None
        return "clean root data on the server, and there is none. Give it some, or choose another."
    if setting.task is None or (need == "model" and setting.model is None):
        return "to run the model on the server, and was given no task or model. Pass them too."
    info = setting.task.info
    if need == "classifier" and info.kind != "classification":
        kind = info.kind.replace("_", "-")
        return f"a classifier, but {info.dataset} is a {kind} task. Choose another defense."
    if need == "forecaster" and info.kind != "forecasting":
        return f"a forecasting task, and {info.dataset} is not one. Choose another defense."
    if need == "images" and info.modality != "image":
        return f"images, but {info.dataset} holds {info.modality} data. Choose another defense."
    return None
