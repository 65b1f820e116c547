"""How many hostile updates a pipeline claims to bear, and BatchNorm statistics that bear them."""

from collections.abc import Sequence

from torch import Tensor

from ..core.updates import Updates
from .aggregators._order import column_median, mean_of_ranks
from .base import Defense

UNCLAIMED_SHARE = 5
"""Where no stage claims a number, the buffers still bear one hostile update in this many."""


def hostile_borne(stages: Sequence[Defense], count: int) -> int:
    """The best claim of any stage, as far as the stages that mix before it let that stand."""
    best, unspread = 0, count
    unbound = any(stage.hides_rows and not stage.binds_attackers for stage in stages)
    # Under a secure sum, clipping comes first wherever it stands.
    hidden = any(stage.hides_rows for stage in stages)
    for stage in sorted(stages, key=lambda stage: not (hidden and stage.clips_only)):
        if count < stage.min_updates:
            break
        if stage.mixes:
            unspread = min(unspread, stage.bears(count))
        elif not (unbound and stage.clips_only):
            best = max(best, min(unspread, stage.bears(count)))
        count = stage.most_rows(count)
    return best


def median_of_buffers(kept: Updates, arrived: Updates, borne: int) -> Tensor:
    """The median of the kept rows' buffer changes, held within the range of the honest ones.

    Filters judge the weights, so an attacker with ordinary weights can be most of what they keep.
    The range is what is left of all the arrived changes once `borne` are cut from each end.
    """
    median = column_median(Updates(kept.buffers, device=kept.device))
    count = len(arrived)
    cut = min(borne or max(1, count // UNCLAIMED_SHARE), (count - 1) // 2)
    if len(kept) > 2 * cut:
        return median
    changes = Updates(arrived.buffers, device=arrived.device)
    low, high = (mean_of_ranks(changes, rank, rank + 1) for rank in (cut, count - 1 - cut))
    if not borne:  # the rejected rows may be a hostile majority, so they can only shorten a change
        low, high = low.clamp(max=0), high.clamp(min=0)
    return median.clamp(low, high)
