"""Read cases, outputs and judgments from the file that `promptfoo eval -o results.json` writes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from evalcore.formats.external import TablesByPart
from evalcore.formats.external.promptfoo_assertions import PromptfooAssertion
from evalcore.formats.external.promptfoo_tests import build_cases_table, format_case_id
from evalcore.formats.external.records import ExternalRecord, ExternalVerdict, build_derived_table, build_verdict_table
from evalcore.tabular.cells import to_cell_text
from evalcore.tabular.table import Table

_PROVIDER_FAILED = 2
_OVERALL_CRITERION = "overall"
# Releases before the `graderError` flag recorded a judge's failure only in these words.
_JUDGE_FAILED = re.compile(
    r"Could not extract JSON from|llm-rubric produced malformed|Error parsing output|API (call )?error|No output$"
)


class _PromptfooGrade(ExternalRecord):
    passed: bool = Field(False, alias="pass")
    reason: str | None = None
    comment: str | None = None
    assertion: PromptfooAssertion | None = None
    metadata: dict[str, Any] | None = None
    componentResults: list[_PromptfooGrade] | None = None


class _PromptfooResult(ExternalRecord):
    testIdx: int = Field(ge=0, lt=1_000_000)
    promptIdx: int = 0
    provider: dict[str, Any] = {}
    response: dict[str, Any] | None = None
    testCase: dict[str, Any] = {}
    gradingResult: _PromptfooGrade | None = None
    failureReason: int | None = None
    error: str | None = None


class _PromptfooResults(ExternalRecord):
    results: list[_PromptfooResult]


def extract_parts(table: Table) -> TablesByPart:
    document = next(table.iter_records())[1]
    inner = document["results"] if isinstance(document["results"], dict) else document
    results = sorted(_PromptfooResults.parse(inner, table.name).results, key=lambda r: (r.testIdx, r.promptIdx))
    is_matrix = len({result.promptIdx for result in results}) > 1
    tests = {result.testIdx: result.testCase for result in results}
    cases = build_cases_table(table.name, [(0, test) for test in tests.values()])
    cases.columns["id"] = [format_case_id(index) for index in tests]
    outputs = [_build_output_record(result, is_matrix) for result in results]
    verdicts = [
        verdict
        for result, output in zip(results, outputs, strict=True)
        if not output["error"]
        for verdict in _iter_verdicts(result, output["output_id"])
    ]
    parts = {"cases": cases, "outputs": build_derived_table(table, outputs)}
    labels = [
        label
        for result, output in zip(results, outputs, strict=True)
        if not output["error"] and (label := _read_human_rating(result, output["output_id"]))
    ]
    if labels and len({verdict.metric or verdict.question for verdict in verdicts}) > 1:
        # A rating is of the whole output, so it answers none of several questions by itself.
        verdicts += _combine_verdicts(verdicts)
        labels = [label | {"criterion": _OVERALL_CRITERION} for label in labels]
    if labels:
        parts["labels"] = build_derived_table(table, labels)
    return parts | ({"judgments": build_verdict_table(table, verdicts)} if verdicts else {})


def _read_human_rating(result: _PromptfooResult, output_id: str) -> dict[str, Any] | None:
    """Return the thumbs up or down from promptfoo's viewer, which shows the judges' results: it is not blind."""
    if not (overall := result.gradingResult):
        return None
    for grade in (*(overall.componentResults or []), overall):
        if grade.assertion and grade.assertion.type == "human":
            return {
                "output_id": output_id,
                "rater": "promptfoo viewer",
                "score": "pass" if grade.passed else "fail",
                "note": (overall.comment or grade.comment or "").removeprefix("!highlight").strip(),
                "blind": False,
            }
    return None


def _combine_verdicts(verdicts: list[ExternalVerdict]) -> list[ExternalVerdict]:
    """Return one verdict for each output: whether it passed all of its model-graded assertions."""
    by_output = defaultdict(list)
    for verdict in verdicts:
        by_output[verdict.output_id].append(verdict)
    return [
        ExternalVerdict(
            output_id,
            "Does the output pass as a whole?",
            _OVERALL_CRITERION,
            "promptfoo",
            all(verdict.passed for verdict in group),
            "",
            next((verdict.error for verdict in group if verdict.error), ""),
        )
        for output_id, group in by_output.items()
    ]


def _build_output_record(result: _PromptfooResult, is_matrix: bool) -> dict[str, Any]:
    response, case, column = result.response or {}, format_case_id(result.testIdx), result.promptIdx + 1
    provider = _get_provider_name(result.provider)
    # `error` also contains assertion failures, which are not generation failures.
    has_failed = response.get("output") is None or result.failureReason == _PROVIDER_FAILED
    return {
        "output_id": f"{case}:{column}" if is_matrix else case,
        "case_id": case,
        "system": f"{column}: {provider}" if is_matrix else provider,
        "input": result.testCase.get("vars"),
        "output": response.get("output"),
        "error": (response.get("error") or result.error or "no output was recorded") if has_failed else None,
    }


def _get_provider_name(provider: Any) -> str:
    name = provider.get("label") or provider.get("id") if isinstance(provider, dict) else provider
    return str(name or "")[:150]


def _iter_verdicts(result: _PromptfooResult, output_id: str) -> Iterator[ExternalVerdict]:
    options = result.testCase.get("options")
    grader = _get_provider_name(options.get("provider")) if isinstance(options, dict) else ""
    for grade in (result.gradingResult and result.gradingResult.componentResults) or []:
        if (assertion := grade.assertion) and assertion.is_judged:
            reason = grade.reason or ""
            has_failed = (grade.metadata or {}).get("graderError") or (not grade.passed and _JUDGE_FAILED.match(reason))
            value = to_cell_text(assertion.value) or ""
            question = value if assertion.type == "llm-rubric" else f"{assertion.type} {value}".strip()
            judge = _get_provider_name(assertion.provider) or grader or "promptfoo"
            error = (reason or "the judge failed") if has_failed else ""
            yield ExternalVerdict(output_id, question, assertion.metric or "", judge, grade.passed, reason, error)
