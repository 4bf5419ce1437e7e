"""The run file that `evalsite run` writes, and reads as a baseline. It is compatible with eval-lab's."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NotRequired, TypedDict

from pydantic import ValidationError

from cases.checks.spec import CaseSpec
from cases.regressions.comparison import ResultMatrix
from evalcore.errors import InputError, Problem
from evalcore.schema import MAX_NAME_CHARS, ResponseSchema, compute_digest, convert_validation_error
from evalcore.tabular.documents import read_document
from evalcore.tabular.interning import JsonInterner
from evalcore.tabular.source import InputSource
from prompts.generation.messages import get_judge_assertions
from prompts.generation.suite_config import intern_case_checks

JUDGMENT_COLUMNS = ("output_id", "criterion", "judge", "score", "reason", "error", "simulated")

# Functional syntax, because `pass` is a keyword. It is null if a check did not run or a judge call failed.
CheckEntry = TypedDict(
    "CheckEntry",
    {
        "assertionId": str,
        "check": NotRequired[str],
        "pass": bool | None,
        "detail": NotRequired[str | None],
        "soft": NotRequired[bool],
    },
)
CellEntry = TypedDict(
    "CellEntry",
    {
        "variantId": str,
        "caseId": str,
        "outputId": NotRequired[str],
        "repeat": NotRequired[int],
        "output": NotRequired[str | None],
        "title": NotRequired[str | None],
        "body": NotRequired[str | None],
        "results": NotRequired[list[CheckEntry]],
        "pass": bool,
        "ms": NotRequired[float | None],
        "error": NotRequired[str | None],
    },
)


class RunFile(ResponseSchema):
    """A cell's `pass` is true if it has no error, no failed check and no `judge` assertion answered no."""

    id: str | int = ""
    createdAt: str | float | None = None
    model: Any = None
    judgeModel: str | None = None
    variants: list[dict[str, Any]] = []
    cases: list[dict[str, Any]]
    cells: list[CellEntry]

    @cached_property
    def specs(self) -> dict[str, CaseSpec]:
        fields = CaseSpec.model_fields.keys()
        parsed = (CaseSpec.parse({key: case[key] for key in fields & case.keys()}) for case in self.cases)
        return {case.id: case for case in map(intern_case_checks, parsed)}

    def build_hard_results(self) -> ResultMatrix:
        outcomes = ((cell["variantId"], cell["caseId"], self.get_hard_outcome(cell)) for cell in self.cells)
        contents = {key: _compute_content_digest(case) for key, case in self.specs.items()}
        return ResultMatrix.from_outputs(outcomes, digests=contents, has_declared_systems=True)

    def build_soft_results(self) -> ResultMatrix:
        """Return the results of `judge` assertions."""
        answers = (
            (cell["variantId"], cell["caseId"], entry["pass"])
            for cell in self.cells
            for entry in self.iter_check_entries(cell, soft=True)
        )
        return ResultMatrix.from_outputs(answers, has_declared_systems=True)

    def iter_check_entries(self, cell: CellEntry, soft: bool) -> Iterator[CheckEntry]:
        judge_ids = {a.get("id") for a in self.specs[cell["caseId"]].assertions if a["type"] == "judge"}
        return (e for e in cell.get("results", ()) if e.get("soft", e["assertionId"] in judge_ids) == soft)

    def iter_judgment_rows(self) -> Iterator[tuple[Any, ...]]:
        """Yield a row of `JUDGMENT_COLUMNS` for each `judge` assertion, with its text as the criterion."""
        for cell in self.cells:
            questions = get_judge_assertions(self.specs[cell["caseId"]]).values()
            entries = dict(zip(questions, self.iter_check_entries(cell, soft=True), strict=False))
            for question, entry in entries.items():
                text = (entry.get("detail") or "").removeprefix(question).removeprefix(": ")
                score = {True: "yes", False: "no", None: None}[entry["pass"]]
                reason, error = (text, None) if score else (None, text)
                criterion, model = _derive_criterion_name(question), self.judgeModel
                yield cell["outputId"], criterion, model, score, reason, error, model == "demo"

    def get_hard_outcome(self, cell: CellEntry) -> bool | None:
        case = self.specs[cell["caseId"]]
        assertion_types = {assertion["type"] for assertion in case.assertions}
        if cell.get("error"):
            return False
        if case.constraints is None and assertion_types <= {"judge"}:
            return None
        if "judge" in assertion_types and cell.get("results"):
            return all(entry["pass"] for entry in self.iter_check_entries(cell, soft=False))
        return cell["pass"]


def build_interning_hook() -> Callable[[Any], Any]:
    """Return a JSON `object_hook` that interns assertions and results, which dominate a large run's memory."""
    interner = JsonInterner()
    return lambda entry: interner(entry) if "assertionId" in entry or "type" in entry else entry


def _derive_criterion_name(question: str) -> str:
    fits = len(question) <= MAX_NAME_CHARS
    return question if fits else f"{question[: MAX_NAME_CHARS - 9]}~{compute_digest(question)[:8]}"


def _compute_content_digest(case: CaseSpec) -> str:
    checks = [(a["type"], a["value"], a.get("case_sensitive")) for a in case.assertions]
    return compute_digest([case.brief, case.input, case.constraints, checks])


def read_run_file(source: InputSource) -> RunFile:
    summary = Problem("is not a run file from `evalsite run --out` or eval-lab", source.name)
    try:
        run = RunFile.model_validate(read_document(source))
        unknown = {cell["caseId"] for cell in run.cells} - run.specs.keys()
    except ValidationError as error:
        raise InputError([summary, *convert_validation_error(error, source.name)[:3]]) from None
    except InputError as error:
        raise InputError([summary, *error.problems[:3]]) from None
    if unknown:
        message = f"has a cell for the unknown case {min(unknown)!r}"
        raise InputError(Problem(message, source.name, field="cells"))
    return run
