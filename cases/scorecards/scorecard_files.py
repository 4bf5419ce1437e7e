"""Read the JSON reports of `evalsite evaluate` for comparison."""

import json
from collections.abc import Iterable
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from cases.checks.grading import NO_OUTPUT, build_generation_failure
from cases.regressions.comparison import ResultMatrix
from cases.scorecards.scorecard import ResultRow, ScorecardTotals
from evalcore.errors import InputError, Problem
from evalcore.schema import ResponseSchema, convert_validation_error
from evalcore.tabular.decoding import decode_data_file
from evalcore.tabular.documents import JSON_DECODER, convert_json_errors
from evalcore.tabular.source import InputSource

_UNGRADED = (NO_OUTPUT.check,), (build_generation_failure("").check,)


def read_report(source: InputSource) -> tuple[ScorecardTotals, ResultMatrix]:
    """Read the JSON of `evalsite evaluate`, or the `hard` key of the JSON of `evalsite report`."""
    checks: dict[str, Any] = {}

    def intern_check(part: dict[str, Any]) -> Any:
        """Most outputs have equal results, and copies would dominate a large report's memory."""
        return checks.setdefault(repr(part), part) if "detail" in part else part

    decoder = json.JSONDecoder(object_hook=intern_check, parse_constant=JSON_DECODER.parse_constant)
    with convert_json_errors(source.name):
        document = decoder.decode(decode_data_file(cast(bytes, source.data), source.name))
    scorecard = document.get("hard", document) if isinstance(document, dict) else None
    try:
        totals = ScorecardTotals.model_validate(scorecard)
        rows = _ReportRows.model_validate(scorecard).results
        return totals, build_result_matrix(map(TypeAdapter(ResultRow).validate_python, rows))
    except ValidationError as error:
        summary = Problem("is not a report that `evalsite evaluate --json-report` wrote", source.name)
        raise InputError([summary, *convert_validation_error(error, source.name)[:3]]) from None


class _ReportRows(ResponseSchema):
    results: list[Any]  # validated one at a time, because validation copies them


def build_result_matrix(rows: Iterable[ResultRow]) -> ResultMatrix:
    """A report has no case content, so a case's digest is the sorted names of its checks."""
    outputs, missing, digests = [], [], {}
    for row in rows:
        if row.get("output_id", True):
            outputs.append((row.get("system", ""), row["case_id"], row["passed"]))
        else:
            missing.append(row["case_id"])
        if (names := tuple(sorted(check["check"] for check in row["checks"]))) not in _UNGRADED:
            digests[row["case_id"]] = names
    return ResultMatrix.from_outputs(outputs, missing, digests)
