"""Dotted paths into JSON: `result.tools.0.name`, with double quotes round an odd key."""

import re
from functools import lru_cache
from typing import Any, Final, TypeAlias

Path: TypeAlias = tuple[str, ...]
ABSENT: Final = object()

_SEGMENT = r'"[^"]*"|[^."\s]+'
_PATH = re.compile(rf"(?:{_SEGMENT})(?:\.(?:{_SEGMENT}))*")


@lru_cache(maxsize=4096)
def parse_path(text: str) -> Path:
    if not _PATH.fullmatch(text):
        raise ValueError(f'`{text}` is not a path; write keys and positions with dots: a.0."odd.key"')
    return tuple(segment.strip('"') for segment in re.findall(_SEGMENT, text))


def _position(items: list[Any], segment: str) -> int | None:
    """Negative positions count from the end."""
    if re.fullmatch(r"-?[0-9]{1,9}", segment) and -len(items) <= int(segment) < len(items):
        return int(segment)
    return None


def get(node: Any, path: Path) -> Any:
    for segment in path:
        if isinstance(node, dict):
            node = node.get(segment, ABSENT)
        elif isinstance(node, list) and (position := _position(node, segment)) is not None:
            node = node[position]
        else:
            return ABSENT
    return node


def put(root: Any, path: Path, value: Any) -> bool:
    """The last key may be new, and `-` appends to a list. Returns whether the place exists."""
    parent, last = get(root, path[:-1]), path[-1]
    if isinstance(parent, dict):
        parent[last] = value
    elif isinstance(parent, list) and last in ("-", str(len(parent))):
        parent.append(value)
    elif isinstance(parent, list) and (position := _position(parent, last)) is not None:
        parent[position] = value
    else:
        return False
    return True


def remove(root: Any, path: Path) -> bool:
    if get(root, path) is ABSENT:
        return False
    parent = get(root, path[:-1])
    del parent[int(path[-1]) if isinstance(parent, list) else path[-1]]
    return True
