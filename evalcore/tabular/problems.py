"""Collect a file's validation errors to report them together, and format values for messages."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from evalcore.errors import InputError, Problem

MAX_PROBLEMS = 50
INSPECT_LOG_MESSAGE = (
    "is an Inspect log, and Inspect logs are not read; "
    "export its samples as CSV or JSONL with the columns id, input, output, judge and score"
)


@dataclass(slots=True)
class ProblemCollector:
    file: str
    collected: list[Problem] = field(default_factory=list)

    def add(self, message: str, line: int | None = None, field: str | None = None) -> None:
        self.extend([Problem(message, self.file, line, field)])

    def extend(self, problems: Iterable[Problem]) -> None:
        """Add `problems`. Raise as soon as `MAX_PROBLEMS` is exceeded, so that a malformed file fails fast."""
        self.collected.extend(problems)
        if len(self.collected) > MAX_PROBLEMS:
            overflow = Problem(f"has more problems; these are the first {MAX_PROBLEMS} found", self.file)
            raise InputError([*_sort_by_line(self.collected[:MAX_PROBLEMS]), overflow])

    def raise_if_any(self) -> None:
        if self.collected:
            raise InputError(_sort_by_line(self.collected))


def _sort_by_line(problems: list[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: problem.line or 0)


def quote_value(value: object) -> str:
    """Return `value` truncated and quoted, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_value_list(values: Iterable[object], max_count: int = 12) -> str:
    formatted = [quote_value(value) for value in values]
    return ", ".join(formatted[:max_count]) + (
        f" and {len(formatted) - max_count:,} more" if len(formatted) > max_count else ""
    )


def format_tally(counts: Counter[str], max_count: int = 30) -> str:
    formatted = ", ".join(f"{name[:80]} ({count:,})" for name, count in counts.most_common(max_count))
    return formatted + (f" and {len(counts) - max_count:,} more" if len(counts) > max_count else "")


def format_column_options(roles: Mapping[str, str]) -> str:
    """Return the `--column` options that assign `meanings`, quoted for a shell."""
    return " ".join(f"--column {shlex.quote(f'{header}={role}')}" for header, role in roles.items())
