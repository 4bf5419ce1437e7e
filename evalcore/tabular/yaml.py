"""The YAML 1.2 parser, in which `Yes` and `no` are strings. Import this module lazily: ruamel loads slowly."""

from dataclasses import replace
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from evalcore.errors import InputError, Problem
from evalcore.tabular.limits import MAX_DEPTH, enforce_limit

MAX_VALUES = 500_000


class _JsonConstructor(SafeConstructor):
    """Construct only JSON values. Dates and ids such as `007` remain strings."""

    def construct_yaml_int(self, node: ScalarNode) -> Any:
        return int(node.value) if _is_plain_integer(node.value) else node.value

    def reject_tag(self, node: Node) -> None:
        raise ValueError(f"the tag {node.tag} is not supported")


def _is_plain_integer(text: str) -> bool:
    digits = text.lstrip("+-")
    return digits.isdecimal() and (digits == "0" or not digits.startswith("0"))


_JsonConstructor.add_constructor("tag:yaml.org,2002:int", _JsonConstructor.construct_yaml_int)
for _tag in ("timestamp", "value"):
    _JsonConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)
for _tag in ("binary", "set", "omap", "pairs"):
    _JsonConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _JsonConstructor.reject_tag)


def _create_parser() -> YAML:
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = _JsonConstructor
    parser.max_depth = MAX_DEPTH + 1
    return parser


def load_yaml(text: str, file: str) -> Any:
    parser = _create_parser()
    try:
        if (root := parser.compose(text)) is None:
            raise InputError(Problem("is empty", file))
        enforce_limit(MAX_VALUES, _count_values(root, {}), "values after its aliases are expanded", file)
        return parser.constructor.construct_document(root)
    except RecursionError, MaxDepthExceededError:
        raise InputError(Problem(f"is nested more than {MAX_DEPTH} levels deep", file)) from None
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        if (offset := text.find("\N{NO-BREAK SPACE}")) >= 0:
            line = text.count("\n", 0, offset) + 1
            cause += f"; line {line} has a no-break space, which YAML does not treat as whitespace"
        raise InputError(Problem(f"is not valid YAML: {cause}", file, mark and mark.line + 1)) from None


def _count_values(node: Node, sizes: dict[int, int]) -> int:
    """Count the values under `node` with aliases expanded. `sizes` memoizes, since there may be billions."""
    if isinstance(node, ScalarNode):
        return 1 + len(node.value) // 100
    if id(node) not in sizes:
        parts = node.value if isinstance(node, SequenceNode) else [n for pair in node.value for n in pair]
        sizes[id(node)] = 1 + sum(_count_values(part, sizes) for part in parts)
    return sizes[id(node)]


def add_line_numbers(problems: list[Problem], text: str) -> list[Problem]:
    try:
        root = _create_parser().compose(text)
    except YAMLError:  # JSON that is indented with tabs
        return problems
    return [replace(problem, line=_find_line(root, problem.field or "")) for problem in problems]


def find_item_lines(text: str, key: str | None, count: int) -> list[int]:
    """Return the line number of each entry in the root list, or in the list under `key`."""
    root = _create_parser().compose(text)
    return [_find_line(root, f"{key or ''}.{index}") for index in range(count)]


def _find_line(node: Node, path: str) -> int:
    """Return the line number of the field at `path`, or of its nearest ancestor if it is missing."""
    line = node.start_mark.line
    for step in path.split("."):
        if isinstance(node, SequenceNode) and step.isdecimal() and int(step) < len(node.value):
            node = node.value[int(step)]
            line = node.start_mark.line
        elif isinstance(node, MappingNode) and (pairs := [p for p in node.value if p[0].value == step]):
            line, node = pairs[0][0].start_mark.line, pairs[0][1]
    return line + 1
