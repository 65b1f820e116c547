"""A client whose work kills its process is a fault, and must not pass for a slow one."""

from collections import Counter
from collections.abc import Collection

from ....core.errors import RunError
from ....federation.round import Round
from ....server.exchange import ATTEMPTS


class Deaths:
    def __init__(self) -> None:
        self._in_a_row: Counter[int] = Counter()

    def count(self, round: Round, vanished: Collection[int]) -> None:
        for invitation in round.invitations:
            if invitation.client in vanished:
                self._in_a_row[invitation.client] += 1
            elif invitation.latency_s is not None:
                del self._in_a_row[invitation.client]
            if self._in_a_row[invitation.client] == ATTEMPTS:
                raise RunError(
                    f"the process of client {invitation.client} died in {ATTEMPTS} of its rounds "
                    "with no answer in between. Look for a crash or a lack of memory. Then "
                    "continue with --resume."
                )
