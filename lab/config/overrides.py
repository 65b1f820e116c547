"""KEY=VALUE changes to a config, before it is validated."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import InputError
from .yaml_text import parse_scalar, parse_yaml

Overrides = Sequence[str] | Mapping[str, Any]

_STRUCTURED = r"""[\[{]|["'].|- \w|[a-z_][a-z0-9_.]*:\s"""


def apply(tree: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    """A changed copy. A mapping is merged into a section, and replaces a method if it names one."""
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(parse_word, overrides)
    for key, value in pairs:
        tree = _set(tree, str(key).split("."), value, str(key))
    return tree


def parse_word(word: str) -> tuple[str, Any]:
    """A list, a mapping or quoted text is YAML. Any other value is taken whole.

    The shell has removed the quotes that YAML would need round `%d/%m/%Y`, `,` or `#1`.
    """
    key, text = split_word(word)
    text = text.strip() or text
    return key, (parse_yaml if re.match(_STRUCTURED, text) else parse_scalar)(text, key)


def split_word(word: str) -> tuple[str, str]:
    key, equals, text = word.partition("=")
    if not equals or not all(key.strip().split(".")):
        raise InputError(
            f"'{word:.80}' is not KEY=VALUE. Write it as in attack.fraction=0.2, with no spaces "
            "around the sign, and quote a value that holds one."
        )
    return key.strip(), text


def _set(node: Any, path: list[str], value: Any, key: str) -> Any:
    if not path:
        if not isinstance(value, Mapping) or "name" in value or node is None:
            return value
        for name, part in value.items():
            node = _set(node, [str(name)], part, key)
        return node
    head, *rest = path
    if isinstance(node, str):  # a method by name, which now gets an option
        node = {"name": node}
    if isinstance(node, dict) and head == "0":
        node = [node]
    if isinstance(node, list):
        if not head.isdecimal() and len(node) == 1:
            return [_set(node[0], path, value, key)]
        if not head.isdecimal() or int(head) >= len(node):
            raise InputError(
                f"{key}: '{head}' is no place in a list of {len(node)}. Count from 0, as in "
                "defense.1.f=3, or give the whole list."
            )
        place = int(head)
        return [*node[:place], _set(node[place], rest, value, key), *node[place + 1 :]]
    if node is not None and not isinstance(node, dict):
        raise InputError(f"{key}: {node!r:.40} is a plain value, and has no key '{head}'.")
    node = node or {}
    return {**node, head: _set(node.get(head), rest, value, key)}
