"""DBA: each attacker trains with one strip of a trigger that is only whole at test time.

Xie et al., ICLR 2020.

Of m strips, the j-th attacker of the run takes strip j mod m, whoever else is invited.
"""

from collections.abc import Iterable

from ..registry import trigger
from ._strips import Strips


@trigger("dba")
class Distributed(Strips):
    threat = "Changes the attackers' own data. They share out the strips once, before the run."

    def share(self, attacker: int, count: int) -> Iterable[int]:
        return [attacker % count]
