"""Static: a white square near the bottom right corner.

Bagdasaryan et al., AISTATS 2020. BackFed also calls it the pattern trigger.
"""

from ..registry import trigger
from ._patch import Square


@trigger("static")
class Static(Square):
    pass
