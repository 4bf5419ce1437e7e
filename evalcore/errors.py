"""Errors that a user can act on. Pages, the API and commands all report these."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    """One validation error, with its location in the input."""

    message: str
    file: str | None = None
    line: int | None = None
    field: str | None = None

    def __str__(self) -> str:
        location_parts = [self.file, self.line and f"line {self.line}", self.field and f"field {self.field}"]
        location = ", ".join(part for part in location_parts if part)
        return f"{location}: {self.message}" if location else self.message


class EvalsiteError(Exception):
    code = "error"
    status = 500
    exit_code = 4

    def __init__(self, problems: str | Problem | Iterable[Problem]) -> None:
        if isinstance(problems, str):
            problems = Problem(problems)
        self.problems = [problems] if isinstance(problems, Problem) else list(problems)
        super().__init__("\n".join(map(str, self.problems)))


class InputError(EvalsiteError):
    code, status, exit_code = "invalid", 400, 2


class ForbiddenError(EvalsiteError):
    code, status, exit_code = "forbidden", 403, 4


class NotFoundError(EvalsiteError):
    code, status, exit_code = "not_found", 404, 2


class ConflictError(EvalsiteError):
    """The request is valid, but conflicts with the current stored state."""

    code, status, exit_code = "conflict", 409, 2


class TooLargeError(EvalsiteError):
    code, status, exit_code = "too_large", 413, 2


class UnavailableError(EvalsiteError):
    """The server, the database or a provider cannot be used."""

    code, status, exit_code = "unavailable", 503, 4
