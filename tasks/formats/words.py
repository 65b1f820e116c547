"""Text to words, and words to token ids."""

import html
import re
from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...core.errors import InputError

PAD, UNKNOWN = "<pad>", "<unk>"
_MOST_TOKENS = 2**28
_AT_ONCE = 2**22  # counting widens its input to 64 bits
_NOT_WORDS = re.compile(r"https?://\S+|www\.\S+|@\w+")
_WORD = re.compile(r"\w+(?:'\w+)*|[!?]")


def words(text: str) -> list[str]:
    """Lower-case words, `!` and `?`. Links and mentions are dropped."""
    return _WORD.findall(_NOT_WORDS.sub(" ", html.unescape(text).lower()))


class Corpus:
    """Texts as one run of numbers, so that millions of them fit in memory."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._tokens = array("i")
        self._lengths = array("q")

    def add(self, text: Sequence[str]) -> None:
        numbers = self._numbers
        self._tokens.extend([numbers.setdefault(word, len(numbers)) for word in text])
        self._lengths.append(len(text))
        if len(self._tokens) > _MOST_TOKENS:
            raise InputError(
                f"task.path holds over {_MOST_TOKENS:,} words, which is the limit. "
                "Give fewer of the files, or for reddit keep fewer of each author's, as in "
                "task.dataset.tokens_per_owner=3000."
            )

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.array(self._lengths, dtype=np.int64)

    def encode(
        self, trains: NDArray[np.bool_], size: int, reserved: Iterable[str]
    ) -> tuple[tuple[str, ...], NDArray[np.int32]]:
        """A vocabulary, and every text's ids end to end.

        It holds the reserved words, and then the commonest of the texts that `trains` marks.
        """
        tokens, known = np.frombuffer(self._tokens, dtype=np.int32), list(self._numbers)
        counts, counted = np.zeros(len(known), dtype=np.int64), trains.repeat(self.lengths)
        for block in (slice(n, n + _AT_ONCE) for n in range(0, len(tokens), _AT_ONCE)):
            counts += np.bincount(tokens[block][counted[block]], minlength=len(known))
        ids = {word: place for place, word in enumerate(dict.fromkeys([PAD, UNKNOWN, *reserved]))}
        for number in sorted(np.flatnonzero(counts), key=lambda n: (-counts[n], known[n])):
            if len(ids) >= size:
                break
            ids.setdefault(known[number], len(ids))
        lookup = np.array([ids.get(word, ids[UNKNOWN]) for word in known], dtype=np.int32)
        return tuple(ids), lookup[tokens]


def places_within(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """For runs of these lengths laid end to end, each item's place in its own run."""
    starts = (lengths.cumsum() - lengths).repeat(lengths)
    return np.asarray(np.arange(len(starts)) - starts)
