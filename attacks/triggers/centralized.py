"""Centralized: every attacker trains with all of DBA's strips.

Xie et al., ICLR 2020. It is the control that shows what distributing the trigger adds.
"""

from ..registry import trigger
from ._strips import Strips


@trigger("centralized")
class Centralized(Strips):
    pass
