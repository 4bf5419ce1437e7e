"""eval-lab's run files. Their cases and assertions already have evalsite's form."""

from typing import Any

from pydantic import Field

from evalcore.formats.external import TablesByPart
from evalcore.formats.external.records import ExternalRecord, ExternalVerdict, build_derived_table, build_verdict_table
from evalcore.tabular.table import Table


class _EvalLabVariant(ExternalRecord):
    id: str
    name: str = ""


class _EvalLabCase(ExternalRecord):
    id: str
    input: str = ""
    assertions: list[dict[str, Any]] = []


class _EvalLabResult(ExternalRecord):
    assertionId: str
    passed: bool = Field(alias="pass")
    detail: str | None = None


class _EvalLabCell(ExternalRecord):
    variantId: str
    caseId: str
    output: str | None = None
    results: list[_EvalLabResult] = []
    error: str | None = None


class _EvalLabRun(ExternalRecord):
    model: str = "eval-lab"
    judgeModel: str | None = None
    variants: list[_EvalLabVariant]
    cases: list[_EvalLabCase]
    cells: list[_EvalLabCell]


def extract_parts(table: Table) -> TablesByPart:
    run = _EvalLabRun.parse(next(table.iter_records())[1], table.name)
    names = {variant.id: variant.name or variant.id for variant in run.variants}
    inputs = {case.id: case.input for case in run.cases}
    questions = {
        (case.id, str(check.get("id"))): str(check.get("value"))
        for case in run.cases
        for check in case.assertions
        if check.get("type") == "judge"
    }
    outputs, verdicts = [], []
    for cell in run.cells:
        key = f"{cell.caseId}:{cell.variantId}" if len(names) > 1 else cell.caseId
        item = {"output_id": key, "case_id": cell.caseId, "system": names.get(cell.variantId, cell.variantId)}
        outputs.append(item | {"input": inputs.get(cell.caseId), "output": cell.output, "error": cell.error})
        verdicts += [
            ExternalVerdict(key, question, "", run.judgeModel or run.model, result.passed, result.detail or "", "")
            for result in cell.results
            if not cell.error and (question := questions.get((cell.caseId, result.assertionId)))
        ]
    parts = {"cases": build_derived_table(table, [case.model_dump() for case in run.cases])}
    parts["outputs"] = build_derived_table(table, outputs)
    return parts | ({"judgments": build_verdict_table(table, verdicts)} if verdicts else {})
