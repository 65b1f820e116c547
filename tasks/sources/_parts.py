"""What the names of a user's files and folders say about training, validation and test."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..files.store import Member

_WORDS = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_a-zA-Z]+"
_FILLER = r"data(?:set)?|set|split|images?|imgs?"
_PARTS = {
    "train": "train(?:ing)?",
    "test": "test(?:ing)?|holdout|heldout",
    "val": "val(?:id(?:ation|ate)?)?",
}
_ONLY_BESIDE_TRAIN = "dev|eval(?:uation)?"  # alone, dev1 is likelier a device


@dataclass(frozen=True)
class Mark:
    """Attributes:
    part: `train`, `val`, `test`, or None if the name says none.
    rest: The name's other words, which a site's training and test files share.
    """

    part: str | None
    rest: str


def marks(names: Iterable[str]) -> dict[str, Mark]:
    """For names side by side, such as `training_set`, `ElBorn_test` or `DelhiTest`."""
    found = {name: _mark(name, _PARTS) for name in names}
    lower = {name.lower() for name in found}
    for name, mark in found.items():  # with no break between words, it takes a pair to tell
        for part, other in (("train", "test"), ("test", "train")):
            if (
                not mark.part
                and part in name.lower()
                and name.lower().replace(part, other) in lower
            ):
                found[name] = Mark(part, name.lower().replace(part, ""))
    if any(mark.part == "train" for mark in found.values()):
        found |= {n: _mark(n, {"val": _ONLY_BESIDE_TRAIN}) for n in found if not found[n].part}
    return found


@dataclass(frozen=True)
class Files:
    """A dataset's files, those that train first.

    Attributes:
        sites: Each file's client. A test file has that of the training file that it goes with.
        tests: Whether each is of the test set.
    """

    members: list[Member]
    sites: list[str]
    tests: list[bool]
    notes: tuple[str, ...] = ()


def sort_files(files: list[Member]) -> Files:
    """Validation files stand in for test files if there are none, and are left out otherwise."""
    paths = [_bare(file).parts for file in files]
    shared = len(os.path.commonprefix([path[:-1] for path in paths]))
    known = marks(name for path in paths for name in path[shared:])
    parts: dict[Member, str] = {}
    keys: dict[Member, tuple[str, ...]] = {}
    for file, path in zip(files, paths, strict=True):
        own = [known[name] for name in path[shared:]]
        # A folder's word comes first: train/val_gardena.csv is a training file.
        parts[file] = next((mark.part for mark in own if mark.part), "train")
        keys[file] = tuple(mark.rest for mark in own if mark.rest)
    train, test, val = ([f for f in files if parts[f] == p] for p in ("train", "test", "val"))
    if not train:  # the one file of the user's may well be called test.csv
        if test and val:
            raise test[0].refuse("has no training file beside it. Add one.")
        return whole(files)
    test, unused = (test, val) if test else (val, [])
    names = whole(train).sites
    by_key = {keys[file]: name for file, name in zip(train, names, strict=True)}
    names += [
        names[0] if len(train) == 1 else by_key.get(keys[file], str(_bare(file))) for file in test
    ]
    notes = [f"validation files are left out: {_listed(unused)}"] if unused else []
    if test and not any(known[name].part for file in train for name in _bare(file).parts[shared:]):
        notes.append(f"these files are the test set, by their names: {_listed(test)}")
    return Files([*train, *test], names, [False] * len(train) + [True] * len(test), tuple(notes))


def whole(files: list[Member]) -> Files:
    """Each file as a client, named with its folders if the names alone are not all different."""
    paths = [_bare(file) for file in files]
    names = [path.name for path in paths]
    sites = names if len(set(names)) == len(names) else list(map(str, paths))
    return Files(files, sites, [False] * len(files))


def _mark(name: str, parts: dict[str, str]) -> Mark:
    found, rest = None, []
    for word in map(str.casefold, re.findall(_WORDS, name)):
        said = [
            part
            for part, spelling in parts.items()
            if re.fullmatch(f"(?:{_FILLER})?(?:{spelling})(?:{_FILLER})?", word)
        ]
        if said:
            found = said[0]
        elif not re.fullmatch(_FILLER, word):
            rest.append(word)
    return Mark(found, " ".join(rest))


def _bare(file: Member) -> PurePosixPath:
    name = re.sub(r"(?<=.)\.(csv|tsv|jsonl?|ndjson)(\.gz)?$", "", file.name, flags=re.IGNORECASE)
    return file.path.parent / name


def _listed(files: list[Member]) -> str:
    return ", ".join(f"{file.path!s:.60}" for file in files[:5]) + ", ..." * (len(files) > 5)
