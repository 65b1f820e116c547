"""FCBA: each attacker trains with a different combination of DBA's strips.

Liu et al., AAAI 2024.

The 2^m - 2 combinations that are neither empty nor whole are listed by size, then in dictionary
order. The j-th attacker of the run takes the j-th, and the list starts again when it runs out.
"""

from collections.abc import Iterable
from itertools import chain, combinations, islice

from ...core.errors import InputError
from ..registry import trigger
from ..setting import AttackSetting
from ._strips import Strips


@trigger("fcba")
class FullCombination(Strips):
    threat = "Changes the attackers' own data. They share out combinations once, before the run."

    def check(self, setting: AttackSetting) -> None:
        super().check(setting)
        if len(self.boxes(setting)) < 2:
            raise InputError(
                "attack.trigger: fcba cannot split one strip. Set strips to 2 or more."
            )

    def share(self, attacker: int, count: int) -> Iterable[int]:
        subsets = chain.from_iterable(combinations(range(count), n) for n in range(1, count))
        return next(islice(subsets, attacker % (2**count - 2), None))
