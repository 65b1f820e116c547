"""What other stages mean for a secure sum and for an epsilon, judged by their hooks."""

import re
from collections.abc import Sequence

from ...core.errors import InputError
from ..base import SERVER_HOOKS, Defense

SURVIVAL = {
    "unchanged": "Unchanged.",
    "clipping": "With absolute sizes. It binds attackers only if the bound is enforced.",
    "on groups": "Only on the means of groups.",
    "refused": "Refused: it {}.",
}


def survival(stage: Defense) -> str:
    """What becomes of a stage under a secure sum, as a key of `SURVIVAL`."""
    if _needs_single_updates(stage):
        return "refused"
    if stage.clips_only:
        return "clipping"
    return "on groups" if _compares_rows(stage) else "unchanged"


def under_a_secure_sum(stage: Defense) -> str:
    return SURVIVAL[survival(stage)].format(_needs_single_updates(stage))


def check_secure_sum(stages: Sequence[Defense]) -> None:
    """Raise `InputError` if a stage needs what a secure sum in the pipeline hides."""
    place = next((place for place, stage in enumerate(stages) if stage.hides_rows), None)
    if place is None:
        return
    hider = stages[place]
    for other, stage in enumerate(stages):
        if other == place:
            continue
        if reason := _needs_single_updates(stage):
            remedy = "Remove one of them."
        elif stage.clips_only:
            if not (relative := _relative_sizes(stage)):
                continue
            reason = f"has {relative[0]}, which takes every update's norm"
            remedy = "Give a number in place of the multiple."
        elif other < place and (_compares_rows(stage) or stage.overrides("prepare")):
            reason = "reads single updates"
            remedy = f"Put it after {{name: {hider.name}, group: 3}}, to run on the groups' means."
        elif _compares_rows(stage) and hider.most_rows(10**9) == 1:
            reason = "compares updates"
            remedy = (
                f"Give {hider.name} a group size such as group: 3, to run on the groups' means."
            )
        else:
            continue
        raise InputError(f"{stage.name} {reason}, and {hider.name} shows only sums. {remedy}")


def obstacle_to_epsilon(stages: Sequence[Defense]) -> str | None:
    """Why one client could move the sum by more than the bound, if another stage lets it."""
    for stage in stages:
        if stage.hides_rows:
            if not stage.binds_attackers:
                return f"{stage.name} does not enforce the bound"
        elif stage.clips_only:
            if relative := _relative_sizes(stage):
                return f"{stage.name} has {relative[0]}, which depends on every client's update"
        elif any(stage.overrides(hook) for hook in SERVER_HOOKS if hook != "after_step"):
            return f"{stage.name} also reads the updates, so one client can change another's part"
        if stage.min_updates > 1:
            return f"{stage.name} needs {stage.min_updates} updates, and fewer give the median"
    return None


def _needs_single_updates(stage: Defense) -> str:
    if stage.tracks_clients:
        return "follows each client from round to round"
    if stage.sums_rows or stage.weighs_samples or stage.is_oracle or stage.hides_rows:
        return "works on each client's own update"
    return stage.needs_single_updates


def _compares_rows(stage: Defense) -> bool:
    combines = stage.defends and stage.overrides("aggregate")
    return stage.reads_rows or combines or stage.min_updates > 1


def _relative_sizes(stage: Defense) -> list[str]:
    options = stage.model_dump().items()
    return [f"{key}={size}" for key, size in options if re.fullmatch(r"[\d.e+-]+x", str(size))]
