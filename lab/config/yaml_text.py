"""YAML from users: bounded, with no key given twice, and errors that name the line."""

from pathlib import Path
from typing import Any

import yaml

from ...core.errors import InputError

MAX_BYTES = 1 << 18
MAX_VALUES = 50_000
MAX_DEPTH = 32


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"the key '{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        # Aliases let a few lines stand for billions of values.
        level, count = [node], 0
        for _ in range(MAX_DEPTH):
            level = [child for parent in level for child in _children(parent)]
            if (count := count + len(level)) > MAX_VALUES:
                raise yaml.MarkedYAMLError(problem=f"it holds over {MAX_VALUES:,} values")
        if level:
            raise RecursionError
        return super().construct_document(node)

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """YAML 1.1 reads 010 as 8 and 1:30 as 90, which nobody means."""
        digits = node.value.replace("_", "")
        if ":" in digits:
            return node.value
        return int(digits) if digits.lstrip("+-").isdecimal() else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 10} KiB, too large to be a config.")
    return parse_yaml(data, str(path))


def parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        pasted = "\xa0" in (getattr(error.problem_mark, "buffer", None) or "")
        hint = " It holds a non-breaking space: type a plain one." * pasted
        raise InputError(f"{where}{line}: cannot be read as YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{where} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{where} is nested over {MAX_DEPTH} levels deep.") from None
    except ValueError as error:
        raise InputError(f"{where}: cannot be read as YAML: {error}.") from None


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [part for pair in node.value for part in pair]
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []
