"""Intern the names, levels and checks that rows repeat. This halves the memory that a large file needs."""

from collections.abc import Iterator
from typing import Any

_MAX_JSON_VALUE_COUNT, _MAX_TEXT_COUNT = 20_000, 150_000


class JsonInterner:
    """Return one shared object for equal JSON values. Callers must not mutate it."""

    def __init__(self) -> None:
        self._cache: dict[str, Any] = {}

    def __call__(self, value: Any, is_root: bool = True) -> Any:
        if not isinstance(value, dict | list):
            return value
        try:
            key = repr(value)
        except RecursionError:  # rejected later by the depth limit
            return value
        if key not in self._cache:
            if is_root and isinstance(value, list):
                value = [self(part, is_root=False) for part in value]
            if len(self._cache) >= _MAX_JSON_VALUE_COUNT:
                self._cache.clear()
            self._cache[key] = value
        return self._cache[key]


class TextInterner:
    """Return one shared object for equal strings, a list of cells at a time."""

    def __init__(self) -> None:
        self._cache: dict[str | None, str | None] = {}

    def __call__(self, cells: list[Any]) -> Iterator[str | None]:
        if len(self._cache) > _MAX_TEXT_COUNT:
            self._cache.clear()
        return map(self._cache.setdefault, cells, cells, strict=False)
