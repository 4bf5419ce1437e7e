"""Run all hard checks of a case on one output."""

import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from cases.checks.assertions import ASSERTION_CHECKS
from cases.checks.constraints import check_constraints
from cases.checks.patterns import CheckTimeBudget
from cases.checks.spec import Assertion
from evalcore.errors import InputError, Problem


class CheckableCase(Protocol):
    """A `CaseSpec` or a `Case`."""

    brief: Any
    constraints: Any
    assertions: Any


class CheckResult(NamedTuple):
    check: str
    passed: bool | None  # None: not run
    detail: str


NO_OUTPUT = CheckResult("output", False, "the case has no output")


def build_generation_failure(error: str) -> CheckResult:
    """Return the result that replaces all checks, so that `not_contains` cannot pass on a failed generation."""
    return CheckResult("generation", False, error)


def has_hard_checks(case: CheckableCase) -> bool:
    return case.constraints is not None or any(assertion["type"] != "judge" for assertion in case.assertions)


def join_title_and_body(title: str | None, body: str | None) -> str:
    """Return the single text that assertions, judges and raters receive."""
    return "\n".join(part for part in (title, body) if part)


@lru_cache(maxsize=4096)
def intern_check_result(check: str, passed: bool | None, detail: str) -> CheckResult:
    """Return a cached `CheckResult`. Most results are equal, and copies would dominate a run's memory."""
    return CheckResult(check, passed, detail)


def grade_output(
    case: CheckableCase,
    text: str,
    title: str | None = None,
    body: str | None = None,
    time_budget: CheckTimeBudget | None = None,
) -> list[CheckResult]:
    """Without `title` and `body`, `text` is the body. Pass the same `time_budget` for a whole batch."""
    results = []
    if case.constraints is not None:
        body = (body or "") if title or body else text
        for check, failure in check_constraints(case.constraints, case.brief, title, body):
            results.append(intern_check_result(check, failure is None, failure or ""))
    for assertion in case.assertions:
        check = assertion["type"]
        if check == "judge":
            results.append(CheckResult(check, None, f"not run, as it needs a judge: {assertion['value']}"))
            continue
        if check in ("regex", "json_schema"):
            failure = _check_with_timeout(assertion, text, time_budget or CheckTimeBudget())
        else:
            failure = ASSERTION_CHECKS[check](assertion, text)
        results.append(intern_check_result(check, failure is None, failure or ""))
    return results


def _check_with_timeout(assertion: Assertion, text: str, time_budget: CheckTimeBudget) -> str | None:
    """Raise InputError on a timeout. Elapsed time depends on the machine, so it never determines a result."""
    if not time_budget.exhausted_by:
        start_time = time.thread_time()
        try:
            failure = ASSERTION_CHECKS[assertion["type"]](assertion, text)
        except TimeoutError:
            if not time_budget.charge_elapsed(start_time, text):
                time_budget.exhausted_by = _describe_assertion(assertion)
            raise _build_timeout_error(f"{_describe_assertion(assertion)} timed out on this output") from None
        if time_budget.charge_elapsed(start_time, text):
            return failure
        time_budget.exhausted_by = _describe_assertion(assertion)
    raise _build_timeout_error(f"{time_budget.exhausted_by} is too slow on these outputs")


def _describe_assertion(assertion: Assertion) -> str:
    return f"{assertion['type']} {str(assertion['value'])[:200]}"


def _build_timeout_error(cause: str) -> InputError:
    return InputError(Problem(f"{cause}; remove nested or overlapping repeats", field="assertions"))


def aggregate_checks(checks: Iterable[Sequence[Any]]) -> bool | None:
    """Return False if any of `checks` failed, None if none ran, and True otherwise."""
    outcomes = {check[1] for check in checks}
    return False if False in outcomes else True if True in outcomes else None
