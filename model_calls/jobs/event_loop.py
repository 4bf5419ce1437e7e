"""An asyncio event loop for synchronous callers."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from typing import Any


class EventLoopThread:
    """Runs an event loop in its own thread, so requests proceed while the caller uses the database."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="calls", daemon=True)
        self._thread.start()

    def run[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return future.result()
        except KeyboardInterrupt:
            future.exception()  # wait for the coroutine, so that the caller's cleanup does not race with it
            raise

    def call_soon(self, function: Callable[..., object], *arguments: object) -> None:
        """Schedule `function` without waiting. It runs before anything that is submitted later."""
        self._loop.call_soon_threadsafe(function, *arguments)

    def close(self) -> None:
        self.run(self._loop.shutdown_asyncgens())
        self.call_soon(self._loop.stop)
        self._thread.join()
        self._loop.close()
