"""Name views without importing them, so that a command loads only the endpoints that it calls."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any


class LazyView:
    """Stands for the page or endpoint that `load` gives, which is called when it is first needed."""

    def __init__(self, load: Callable[[], Any]) -> None:
        self.load = cache(load)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        # Django asks every view for these, the first time that any address is reversed.
        if name in ("view_class", "__name__"):
            raise AttributeError(name)
        return getattr(self.load(), name)


class _Views:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> LazyView:
        return LazyView(lambda: getattr(import_module(self._module), name))


def views_in(module: str) -> Any:
    """`views_in("cases.runs.api_views").push_run` stands for that function."""
    return _Views(module)
