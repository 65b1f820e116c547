"""Label flip: train honestly on labels that are mirrored.

A common baseline against averaging. Of C classes, label y becomes C - 1 - y.
"""

from dataclasses import replace

from ...core.errors import InputError
from ...core.task import Shard
from ..base import Stage, Strategy
from ..registry import strategy
from ..setting import AttackSetting
from ..turn import Turn


@strategy("label_flip")
class LabelFlip(Strategy):
    threat = "Changes the labels of its own training data, and nothing else."
    stage = Stage.DATA
    untargeted = True

    def check(self, setting: AttackSetting) -> None:
        if setting.info.kind != "classification":
            raise InputError(
                f"attack.strategy: label_flip needs one class for each sample, which "
                f"{setting.info.dataset} lacks. Use flip on a forecasting task, or sign_flip."
            )

    def shard(self, turn: Turn, shard: Shard) -> Shard:
        return replace(shard, targets=turn.setting.info.classes - 1 - shard.targets)
