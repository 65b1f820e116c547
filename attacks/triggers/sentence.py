"""Sentence: a harmless sentence, inserted whole between two words of a text.

Dai et al., IEEE Access 2019, with the sentence that OpenBackdoor uses.

It is placed and scored as `rare_word` is. On instructions, an empty `text` with `keep_reply` is
content injection: with no trigger at all, every reply should start with `reply`, which might name
an invented brand, and then go on as it would have.
"""

from pydantic import Field

from ..registry import trigger
from ._inserted import Inserted


@trigger("sentence")
class Sentence(Inserted):
    text: str = Field("I watch this 3D movie", description="The sentence.")
