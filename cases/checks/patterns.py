"""Run user-supplied regular expressions with time and memory limits."""

import math
import re
import time
from functools import lru_cache
from typing import Any

lazy import regex

MAX_PATTERN_CHARS = 2_000
MAX_UNROLLED_SIZE = 200_000
CHECK_TIMEOUT_SECONDS = 1.0
BATCH_BUDGET_SECONDS = 2.0
# The time that a check may use without being charged to `CheckTimeBudget`.
FREE_SECONDS, FREE_SECONDS_PER_CHAR = 0.0002, 0.000_002
# The thread's clock and the engine's differ slightly even in an idle process.
_MIN_CPU_SHARE = 0.95

_REPEAT = re.compile(r"([\w\].}]?)\{([\d\s]*\d)")
# As in `re`, a brace that starts no repeat is a literal. `regex` would parse "{id}" as fuzzy matching.
_BRACE = re.compile(r"(\\[pPN]\{|\\.|\{\d*,?\d*\})|\{", re.DOTALL)


def _estimate_unrolled_size(pattern: str) -> int:
    """Return an upper bound. `regex` unrolls counted repeats at compile time, where no timeout applies."""
    repeats = [(atom, int("".join(count.split()))) for atom, count in _REPEAT.findall(pattern)]
    group_multiplier = math.prod(max(count, 1) for atom, count in repeats if not atom)
    return group_multiplier * (len(pattern) + sum(count for atom, count in repeats if atom))


@lru_cache(maxsize=16_384)
def compile_pattern(pattern: str, ignore_case: bool) -> Any:

    if len(pattern) > MAX_PATTERN_CHARS:
        raise ValueError(f"the pattern is longer than {MAX_PATTERN_CHARS:,} characters")
    if _estimate_unrolled_size(pattern) > MAX_UNROLLED_SIZE:
        raise ValueError("the pattern's counted repeats are too large")
    escaped = _BRACE.sub(lambda match: match[1] or r"\{", pattern)
    try:
        return regex.compile(escaped, regex.IGNORECASE if ignore_case else 0, cache_pattern=False)
    except (regex.error, RecursionError, KeyError) as error:
        raise ValueError(f"{pattern!r} is not a valid regular expression: {error}") from None


def search_pattern(pattern: str, text: str, ignore_case: bool, timeout_seconds: float) -> bool:
    """Raise TimeoutError if one attempt uses `timeout_seconds` of this thread's CPU time.

    The engine's `timeout` counts the CPU time of all threads, so an attempt that other threads cut short is
    retried with a larger one. `concurrent=False` holds the GIL, which keeps Python threads out of that count.
    """
    compiled = compile_pattern(pattern, ignore_case)
    engine_timeout = max(timeout_seconds, 0.001)
    while True:
        start_time = time.thread_time()
        try:
            return compiled.search(text, timeout=engine_timeout, concurrent=False) is not None
        except MemoryError:
            raise TimeoutError from None
        except TimeoutError:
            if time.thread_time() - start_time >= timeout_seconds * _MIN_CPU_SHARE:
                raise
            engine_timeout *= 2


class CheckTimeBudget:
    """The CPU time that one batch may spend on slow checks, which bounds the sum of many short delays."""

    def __init__(self) -> None:
        self.remaining_seconds = BATCH_BUDGET_SECONDS
        self.exhausted_by = ""  # the check that exhausted the budget

    def charge_elapsed(self, start_time: float, text: str) -> bool:
        """Return whether budget remains. `start_time` is from `time.thread_time`, which excludes other load."""
        elapsed_seconds = time.thread_time() - start_time - FREE_SECONDS - FREE_SECONDS_PER_CHAR * len(text)
        self.remaining_seconds = min(self.remaining_seconds - elapsed_seconds, BATCH_BUDGET_SECONDS)
        return self.remaining_seconds >= 0
