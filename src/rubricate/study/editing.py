"""Changing one value of a YAML text, and no other byte of it.

In a location, a number picks an entry of a list or a mapping by its place.
"""

import json
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from rubricate.errors import StudyError
from rubricate.study.document import NULLS, Location, Unquoted, typed

INDENT = "  "


def inline(value: Any, in_brackets: bool = True) -> str:
    """A value as YAML on one line. Text stays text, also for other readers of YAML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(k)}: {inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    plain = value.isprintable() and typed(Unquoted(value)) == value
    style = None if plain else '"'
    options: dict[str, Any] = {"width": 10**9, "allow_unicode": True, "default_style": style}
    line = yaml.safe_dump([str(value)], default_flow_style=in_brackets, **options).strip()
    return line[1:-1] if in_brackets else line[2:]


def put(text: str, location: Location, value: Any) -> str:
    """Set a value, and make the mappings above it. One past a list's end appends."""
    parent, rest = _descend(text, location)
    step, *deeper = rest
    for key in reversed(deeper):
        value = {key: value}
    if (at := _place(parent, step)) is None:
        return _append(text, parent, step, value)
    key_node, node = _entries(parent)[at]
    if isinstance(node, SequenceNode) and not node.flow_style and value and type(value) is list:
        # Item by item, which spares the comments between them.
        for extra in reversed(range(len(value), len(node.value))):
            text = remove(text, (*location, extra))
        for number, item in enumerate(value):
            text = put(text, (*location, number), item)
        return text
    if isinstance(node, ScalarNode) and node.value == value and value not in NULLS:
        return text
    start, end = node.start_mark.index, _end(text, node)
    new = inline(value, bool(parent.flow_style))
    if isinstance(node, ScalarNode) and node.style in ("|", ">"):
        header = text[start:end].partition("\n")[0]
        new += f"  #{header.partition('#')[2]}" if "#" in header else ""
    elif key_node is not node and node.start_mark.column <= key_node.start_mark.column:
        new = INDENT + new
    return f"{text[:start]}{' ' * (start == end)}{new}{text[end:]}"


def rename(text: str, location: Location, name: str) -> str:
    parent, rest = _descend(text, location)
    if len(rest) > 1 or (at := _place(parent, rest[0])) is None:
        raise StudyError("This entry is no longer in the file. Reload the page.")
    key = _entries(parent)[at][0]
    return text[: key.start_mark.index] + inline(name) + text[key.end_mark.index :]


def remove(text: str, location: Location) -> str:
    """Take an entry out, if it is there."""
    parent, rest = _descend(text, location)
    if len(rest) > 1 or (at := _place(parent, rest[0])) is None:
        return text
    entries = _entries(parent)
    if len(entries) == 1 and len(location) > 1:
        return put(text, location[:-1], {} if isinstance(parent, MappingNode) else [])
    start, end = entries[at][0].start_mark.index, _end(text, entries[at][1])
    if isinstance(parent, SequenceNode) and not parent.flow_style:
        start = text.rindex("-", 0, start)
    line = text.rfind("\n", 0, start) + 1
    if not parent.flow_style and not text[line:start].strip():
        return text[:line] + text[_line_end(text, end) + 1 :]
    if at + 1 < len(entries):
        after = text[end : entries[at + 1][0].start_mark.index].lstrip(" ").removeprefix(",")
        return text[:start] + after.lstrip() + text[entries[at + 1][0].start_mark.index :]
    before = _end(text, entries[at - 1][1]) if at else start
    return text[: start if "#" in text[before:start] else before] + text[end:]


def _entries(node: Node) -> list[tuple[Node, Node]]:
    """Keys and values. A list's item is its own key."""
    return node.value if isinstance(node, MappingNode) else [(item, item) for item in node.value]


def _place(node: Node, step: str | int) -> int | None:
    if isinstance(step, int):
        return step if 0 <= step < len(node.value) else None
    return next((at for at, (key, _) in enumerate(_entries(node)) if key.value == step), None)


def _descend(text: str, location: Location) -> tuple[Any, Location]:
    """The deepest collection on the way to `location`, and the steps that are left."""
    try:
        node = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.YAMLError:
        node = None
    if not isinstance(node, MappingNode):
        raise StudyError("This file is not valid YAML. Correct its text first.")
    while (at := _place(node, location[0])) is not None:
        child = _entries(node)[at][1]
        if text.startswith("&", child.start_mark.index):
            raise StudyError("This value is shared through a YAML anchor. Edit the file's text.")
        if len(location) == 1 or isinstance(child, ScalarNode):
            break
        node, location = child, location[1:]
    return node, location


def _end(text: str, node: Any) -> int:
    """The parser's own mark for a block lies after the comments that follow it."""
    if isinstance(node, ScalarNode):
        return len(text[: node.end_mark.index].rstrip()) if node.value else node.end_mark.index
    if node.flow_style:
        return node.end_mark.index
    key, last = _entries(node)[-1]
    # An alias has the marks of its anchor, which stands earlier.
    return max(_end(text, last), 0 if key is last else key.end_mark.index)


def _line_end(text: str, index: int) -> int:
    return f"{text}\n".index("\n", index)


def _append(text: str, parent: Any, step: str | int, value: Any) -> str:
    is_list, entries = isinstance(parent, SequenceNode), _entries(parent)
    if parent.flow_style:
        at = _end(text, entries[-1][1]) if entries else parent.end_mark.index - 1
        entry = inline(value) if is_list else inline({step: value})[1:-1]
        return f"{text[:at]}{', ' * bool(entries)}{entry}{text[at:]}"
    at, column = _line_end(text, _end(text, parent)), parent.start_mark.column
    lines = _block([value] if is_list else {step: value})
    spaced = [""] * (not is_list and not column) + [" " * column + line for line in lines]
    return "\n".join([text[:at], *spaced]) + (text[at:] or "\n")


def _block(value: dict[Any, Any] | list[Any]) -> list[str]:
    lines = []
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        head = f"{inline(key)}:" if isinstance(value, dict) else "-"
        nests = item and isinstance(item[0] if isinstance(item, list) else item, dict)
        if not nests:
            lines.append(f"{head} {inline(item, in_brackets=False)}")
        elif head == "-":
            first, *others = _block(item)
            lines += [f"- {first}", *(INDENT + line for line in others)]
        else:
            lines += [head, *(INDENT + line for line in _block(item))]
    return lines
