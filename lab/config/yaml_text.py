"""YAML 1.2, read within bounds and with errors that name the line, and written to read back."""

import io
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import Reader
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from ...core.errors import InputError

MAX_BYTES = 1 << 18
MAX_VALUES = 50_000
MAX_DEPTH = 32

_TAG = "tag:yaml.org,2002:"
# The core schema. All else is text, which an option turns into what it expects: `no` may be false
# or a column's name, and `08` a number or a station's.
_TYPES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(_[0-9]{3})+)|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?([0-9]+(?=[eE])|[0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
    r"|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}
_WORD = r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z/][A-Za-z0-9_./-]*"


class _Resolver(VersionedResolver):
    types = _TYPES

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and implicit[0]:
            return Tag(suffix=_TAG + _type_of(value, self.types))
        return super().resolve(kind, value, implicit)


class _StoredResolver(_Resolver):
    """A run's own file spells each number one way. The oldest leave text such as 1e3 unquoted."""

    types = _TYPES | {"int": r"-?(0|[1-9][0-9]*)", "float": r"-?[0-9]+\.[0-9]+(e[-+][0-9]+)?"}


class _Reader(Reader):
    """YAML allows a tab wherever it allows a space, except to indent. The scanner does not."""

    @cached_property
    def _spaced(self) -> str:
        return re.sub(r"(?m)^([ \t]++(?=[^#\r\n\0]))|\t", lambda at: at[1] or " ", self.buffer)

    def peek(self, index: int = 0) -> str:
        return self._spaced[self.pointer + index]


class _Representer(SafeRepresenter):
    """Writes each value so that every version of YAML reads it alike."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, data: str) -> Any:
        return self.represent_scalar(f"{_TAG}str", data, None if re.fullmatch(_WORD, data) else '"')

    def number(self, data: float) -> Any:
        node = self.represent_float(data)
        node.value = re.sub(r"^(-?\d+)e", r"\1.0e", node.value)
        return node


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(float, _Representer.number)


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 10} KiB, too large to be a config.")
    stored = path.name == "experiment.yaml" and path.with_name("manifest.json").exists()
    return parse_yaml(data, str(path), stored)


def parse_yaml(text: str | bytes, where: str, stored: bool = False) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader, yaml.Resolver = _Reader, _StoredResolver if stored else _Resolver
    yaml.composer.warn_double_anchors = False
    try:
        if (root := yaml.compose(text)) is None:
            return None
        _check(root)
        return yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        pasted = "\xa0" in (getattr(error.problem_mark, "buffer", None) or "")
        hint = " It holds a non-breaking space: type a plain one." * pasted
        problem = f"{error.problem!s:.200}"
        raise InputError(f"{where}{line}: cannot be read as YAML: {problem}.{hint}") from None
    except YAMLError:
        raise InputError(f"{where} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{where} is nested over {MAX_DEPTH} levels deep.") from None
    except (ValueError, LookupError, TypeError, AssertionError) as error:  # a false tag or version
        raise InputError(f"{where}: cannot be read as YAML: {error!s:.200}.") from None


def parse_scalar(text: str, where: str) -> Any:
    """A number, a truth value or null if the whole text spells one, and else the text itself."""
    return text if _type_of(text, _TYPES) in ("str", "merge") else parse_yaml(text, where)


def dump_yaml(tree: Any) -> str:
    """Plain values as a document that reads back the same, with the keys in their order."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, MAX_BYTES
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    yaml.dump(tree, text)
    return text.getvalue()


def _type_of(text: str, types: dict[str, str]) -> str:
    return next((name for name, pattern in types.items() if re.fullmatch(pattern, text)), "str")


def _check(root: Node) -> None:
    # Aliases let a few lines stand for billions of values.
    level, count = [root], 0
    for _ in range(MAX_DEPTH):
        parents, level = level, []
        for parent in parents:
            level += _children(parent)
            if count + len(level) > MAX_VALUES:
                raise MarkedYAMLError(problem=f"it holds over {MAX_VALUES:,} values")
        count += len(level)
    if level:
        raise RecursionError


def _children(node: Node) -> list[Node]:
    if not isinstance(node, MappingNode):
        return list(node.value) if isinstance(node, SequenceNode) else []
    seen: dict[str, Node] = {}
    for key, _ in node.value:  # the constructor looks only where no mapping is merged in
        if isinstance(key, ScalarNode) and seen.setdefault(key.value, key) is not key:
            problem = f"the key '{key.value}' is given twice"
            raise MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
    return [part for pair in node.value for part in pair]
