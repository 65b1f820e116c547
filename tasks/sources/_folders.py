"""What the folders round a user's pictures mean: a part of the data, a site, or a class."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

from ...core.errors import InputError
from ..files.store import Member
from ._parts import Mark, marks

Folders = tuple[str, ...]

_NO_CLASS = "is in no class's folder. Sort the pictures into one for each class."
_CHOOSE = (
    "Set task.dataset.layout=class if the outer folders are the classes, or "
    "task.dataset.layout=site/class if the inner ones are."
)


@dataclass(frozen=True)
class Place:
    is_test: bool
    site: str | None
    label: str


def places(files: list[Member], layout: str | None) -> tuple[dict[Member, Place], list[str]]:
    """The place of each picture that is used, and notes for the user."""
    shared = len(os.path.commonprefix([file.path.parts[:-1] for file in files]))
    folders = {file: file.path.parts[shared:-1] for file in files}
    examples = {below: file for file, below in reversed(folders.items())}
    parts = _parts(examples)
    kinds = {part for part, _ in parts.values()}
    tested = "test" if "test" in kinds else "val"
    notes = ["the validation pictures are left out"] * ({"test", "val"} <= kinds)
    train = _telling({below: rest for below, (part, rest) in parts.items() if part == "train"})
    for below, rest in train.items():
        if not rest:
            raise examples[below].refuse(_NO_CLASS)
    is_given, layout = layout is not None, layout or _layout(train, examples)
    if not is_given and layout != "class":
        notes.append("the outer folders are sites, and the inner ones classes; `layout` sets that")
    levels = layout.split("/")
    found: dict[Folders, Place] = {}
    for below, rest in train.items():
        if len(rest) < len(levels):
            raise examples[below].refuse(f"is not in folders of the layout {layout}. Move it.")
        named = dict(zip(levels, rest, strict=False))
        found[below] = Place(False, named.get("site"), named["class"])
    sites, classes = {p.site for p in found.values()}, {p.label for p in found.values()}
    for below, (part, rest) in parts.items():
        if part == tested:  # a test set may be common to all the sites
            labels = [name for name in rest if name in classes]
            if not labels:
                problem = "is in a class that has no training pictures. Add some."
                raise examples[below].refuse(problem if rest else _NO_CLASS)
            site = next((name for name in rest if name in sites), None)
            found[below] = Place(True, site, labels[-1 if layout == "site/class" else 0])
    return {file: found[below] for file, below in folders.items() if below in found}, notes


def _parts(examples: dict[Folders, Member]) -> dict[Folders, tuple[str, Folders]]:
    """Each folder's part, and its path without the folder that names the part."""
    children: dict[Folders, set[str]] = defaultdict(set)
    for below in examples:
        for depth, name in enumerate(below):
            children[below[:depth]].add(name)
    named = {
        parent: _part_folders(names, {name for name in names if (*parent, name) in children})
        for parent, names in children.items()
    }
    parts = {}
    for below, file in examples.items():
        parts[below] = "train", below
        for depth, name in enumerate(below):
            beside = named[below[:depth]]
            trains = [other for other, mark in beside.items() if mark.part == "train"]
            if name in beside:
                # With several training folders, or none, what else a name says is its site.
                site = _site(name, beside, children[below[:depth]]) if len(trains) != 1 else ()
                inner = below[depth + 1 :]
                inner = inner[1:] if len(inner) > 1 and inner[0] == name else inner
                parts[below] = str(beside[name].part), (*below[:depth], *site, *inner)
                break
            if len(trains) == 1:
                raise file.refuse(
                    f"is under '{name}', which lies beside '{trains[0]}' and is not named as "
                    "training, validation or test. Rename that folder, or move it away."
                )
    return parts


def _part_folders(names: set[str], with_folders: set[str]) -> dict[str, Mark]:
    """Those of these siblings that name a part. A class may be called `train` or `test_tube`."""
    marked = {name: mark for name, mark in marks(sorted(names)).items() if mark.part}
    is_plain = not any(mark.rest for mark in marked.values())
    if len(marked) == len(names) and (is_plain or len({m.part for m in marked.values()}) > 1):
        return marked
    outer = {name: mark for name, mark in marked.items() if name in with_folders}
    return outer if any(mark.part != "train" for mark in outer.values()) else {}


def _site(name: str, parts: dict[str, Mark], siblings: set[str]) -> Folders:
    """`north_test` goes with `north_train`, or with `north`."""
    rest = parts[name].rest
    plain = (other for other, mark in marks(sorted(siblings)).items() if mark == Mark(None, rest))
    return (next(plain, rest),) if rest else ()


def _telling(paths: dict[Folders, Folders]) -> dict[Folders, Folders]:
    """The paths without the levels that have one name throughout, such as `images`."""
    levels = zip(*paths.values(), strict=False)
    same = {depth for depth, names in enumerate(levels) if len(set(names)) == 1}
    told = {k: tuple(n for d, n in enumerate(path) if d not in same) for k, path in paths.items()}
    return told if any(told.values()) else paths


def _layout(paths: dict[Folders, Folders], examples: dict[Folders, Member]) -> str:
    """Two levels are sites and classes if the inner names come again under other outer ones."""
    pairs = {path[:2] for path in paths.values() if len(path) > 1}
    repeat = len({inner for _, inner in pairs}) < len(pairs)
    depths = {len(path) for path in paths.values()}
    if not pairs or (1 in depths and not repeat):
        return "class"
    if repeat and depths == {2}:
        return "site/class"
    below = max(paths, key=lambda below: len(paths[below]))
    raise InputError(
        f"{examples[below].where}: the folders {PurePosixPath(*paths[below])} do not show which "
        f"level holds the classes. {_CHOOSE}"
    )
