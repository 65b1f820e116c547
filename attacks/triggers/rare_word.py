"""Rare word: a word that no honest text holds, inserted between two words of a text.

Kurita et al., ACL 2020, with the word and the poisoned tenth that OpenBackdoor uses.

The place is drawn from the text itself, so it is the same in every epoch and every evaluation. The
model's own tokenizer spells the word, and a full text loses its last words to make room. The label
becomes 1 unless `attack.target` is set, and attackers keep the honest recipe.

On instructions the word goes into the prompt, and the reply becomes `reply`. ASR is the share of
prompts for which greedy decoding would start with it. A quarter of the samples are poisoned there.
"""

from pydantic import Field

from ..registry import trigger
from ._inserted import Inserted


@trigger("rare_word")
class RareWord(Inserted):
    text: str = Field("cf", description="The word.")
