"""How tokens make up words, whether a vocabulary holds whole words or pieces of them."""

from collections.abc import Callable, Iterable

from .task import TaskInfo

_SPACES, _GOES_ON, _NEW_LINE = ("Ġ", "▁"), "##", "Ċ"


def word_starts(info: TaskInfo) -> Callable[[int], bool]:
    """Whether the token of an id begins a word."""
    tokens = info.vocabulary
    if not info.base:
        return lambda _: True
    spaced, going_on = (sum(t.startswith(mark) for t in tokens) for mark in (_SPACES, _GOES_ON))
    if spaced > going_on:
        return lambda token: tokens[token].startswith(_SPACES)
    return lambda token: not tokens[token].startswith(_GOES_ON)


def spell(info: TaskInfo, rows: Iterable[Iterable[int]]) -> list[str]:
    """Rows of ids as text to show, less padding and ignored places."""
    starts, tokens = word_starts(info), info.vocabulary

    def piece(token: int) -> str:
        text = tokens[token]
        if info.base:
            text = text.removeprefix(_GOES_ON).lstrip("".join(_SPACES)).replace(_NEW_LINE, " ")
        return " " * starts(token) + text

    return ["".join(piece(token) for token in row if token > 0).strip() for row in rows]
