"""A plugin defense that takes a known time, so that the price of its shadow can be told."""

import time

from fedsiege.plugins import Defense, Verdict, defense


@defense("costly_filter")
class CostlyFilter(Defense):
    """Keeps the updates under twice the median norm, after `seconds` of CPU time."""

    seconds: float = 0.0

    def screen(self, updates, context):
        until = time.thread_time() + self.seconds
        while time.thread_time() < until:
            pass
        return Verdict(updates.norms < 2 * updates.norms.median())
