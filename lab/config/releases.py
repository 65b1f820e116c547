"""Settings across releases: the keys that a stored run may lack, and the revisions of methods.

These work on plain trees, and pass over a method whose plugin is not loaded.
"""

from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from inspect import isclass
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from pydantic_core import to_jsonable_python

from ...core.options import Method, Neutral, Options
from ...core.registry import Registry
from .experiment import Experiment

Tree = dict[str, Any]


class _Section(NamedTuple):
    """`kind` is a method's, such as `defense`, and is empty for any other section."""

    options: type[Options]
    values: Tree
    kind: str


def with_neutral(tree: Tree) -> Tree:
    """A stored experiment, with each key that it lacks at the value that it ran under."""
    tree = deepcopy(tree)
    for section in _sections(Experiment, tree):
        for name, value in neutral_values(section.options).items():
            section.values.setdefault(name, deepcopy(value))
    return tree


def without_neutral(tree: Tree) -> Tree:
    tree = deepcopy(tree)
    for section in list(_sections(Experiment, tree))[::-1]:
        for name, value in neutral_values(section.options).items():
            if section.values.get(name, value) == value:
                section.values.pop(name, None)
    return tree


@cache
def neutral_values(options: type[Options]) -> Tree:
    return {
        name: to_jsonable_python(mark.value)
        for name, field in options.model_fields.items()
        for mark in field.metadata
        if isinstance(mark, Neutral)
    }


def revisions(tree: Tree) -> dict[str, int]:
    """Of the methods that are past their first revision, by names such as `defense krum`."""
    return {
        f"{kind} {options.name}": options.revision
        for options, _, kind in _sections(Experiment, tree)
        if issubclass(options, Method) and options.revision > 1
    }


def _sections(annotation: Any, node: Any, kind: str = "") -> Iterator[_Section]:
    """Each mapping in the node with the class that reads it, the outer ones first."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        registry = next((part for part in parts if isinstance(part, Registry)), None)
        if registry is None:
            yield from _sections(parts[0], node)
        elif isinstance(node, dict) and node.get("name") in registry.names():
            yield from _sections(registry.get(node["name"]), node, registry.kind)
    elif origin in (tuple, list):
        for item in node if isinstance(node, list) else ():
            yield from _sections(parts[0], item)
    elif origin is dict:
        for item in node.values() if isinstance(node, dict) else ():
            yield from _sections(parts[1], item)
    elif origin is not None:
        for alternative in parts:
            yield from _sections(alternative, node)
    elif isinstance(node, dict) and isclass(annotation) and issubclass(annotation, Options):
        yield _Section(annotation, node, kind)
        for name, inner in _annotations(annotation).items():
            if isinstance(node.get(name), dict | list):
                yield from _sections(inner, node[name])


@cache
def _annotations(options: type[Options]) -> dict[str, Any]:
    return {name: field.rebuild_annotation() for name, field in options.model_fields.items()}
