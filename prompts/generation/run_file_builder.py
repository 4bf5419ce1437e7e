"""Build a generation's run file: every cell, with its check results and judge answers."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

from django.db.models import Sum

from cases.datasets.versions import CASE_CONTENT_FIELDS
from cases.exposures import record_run_exposure
from cases.holdout import build_viewable_filter
from evalcore.tabular.interning import JsonInterner
from evalweb.bulk import iter_chunks
from projects.access import Access
from prompts.generation.run_file import CellEntry, CheckEntry, RunFile
from prompts.generation.selectors import NOT_GRADED, MatrixSource, build_output_key, get_case_calls
from prompts.models import AssertionResult, Generation

type JudgeAnswers = dict[int, tuple[bool | None, str]]  # (answer, reason) by assertion index


def build_run_file(access: Access, generation: Generation) -> RunFile:
    """Exclude unopened holdout cases, unless the requesting user uploaded them with `generation`."""
    source = MatrixSource.from_generation(generation)
    if generation.run and AssertionResult.objects.filter(variant__generation=generation).exists():
        record_run_exposure(access, generation.run)
    is_case_author = generation.has_uploaded_cases and generation.created_by_id == access.user.id
    visible = source.cases if is_case_author else source.cases.filter(build_viewable_filter(access, ""))
    rows = visible.values_list("id", "key", *CASE_CONTENT_FIELDS)
    interner = JsonInterner()
    cases = {
        pk: {"id": key, **dict(zip(CASE_CONTENT_FIELDS, map(interner, row), strict=True))}
        for pk, key, *row in rows.iterator()
    }
    variants = []
    for key, variant in source.variants.items():
        prompt = variant.prompt
        summary = {"name": prompt.name, "version": prompt.number, "prompt": prompt.spec.steps[0].template}
        variants.append({"id": key, **summary, **prompt.content})
    chunks = map(dict, iter_chunks(cases.items(), 500))
    return RunFile.model_construct(
        id=generation.name,
        createdAt=generation.created_at.isoformat(),
        model=str(generation.job.model),
        judgeModel=generation.judge_model or None,
        variants=variants,
        cases=[{k: v for k, v in case.items() if v not in (None, "")} for case in cases.values()],
        cells=[cell for chunk in chunks for cell in _iter_cells(source, generation, chunk)],
    )


def _iter_cells(source: MatrixSource, generation: Generation, cases: dict[int, Any]) -> Iterator[CellEntry]:
    columns = ("key", "text", "title", "body", "error", "passed", "checks")
    outputs = {key: row for key, *row in source.get_case_outputs(cases).values_list(*columns)}
    calls = get_case_calls(generation.job, cases).values_list("subject", "case_id", "sample")
    latencies = {row[:3]: row[3] for row in calls.annotate(Sum("latency_ms"))}
    answers: dict[tuple[int, ...], JudgeAnswers] = defaultdict(dict)
    assertion_results = AssertionResult.objects.filter(variant__generation=generation, case_id__in=cases)
    for row in assertion_results.values_list("variant", "case", "repeat", "position", "yes", "reason"):
        answers[row[:3]][row[3]] = row[4:]
    interner = JsonInterner()
    variants, repeats = source.variants.values(), range(generation.repeats)
    for (pk, case), variant, repeat in product(cases.items(), variants, repeats):
        if output := outputs.get(key := build_output_key(generation, case["id"], variant.key, repeat)):
            text, title, body, error, passed, checks = output
            if passed is None and checks and checks[0][0] == NOT_GRADED:
                continue  # a cell either passes or fails, and a timeout is neither
            judge_answers = answers.get((variant.id, pk, repeat), {})
            entries = () if error else _iter_check_entries(case["assertions"], checks, judge_answers)
            cell: CellEntry = {
                "variantId": variant.key,
                "caseId": case["id"],
                "outputId": key,
                "repeat": repeat,
                "output": text,
                "results": list(map(interner, entries)),
                "pass": passed is not False and all(yes for yes, _ in judge_answers.values()),
                "ms": latencies.get((variant.id, pk, repeat)) or 0,
            }
            if title is not None:
                cell["title"], cell["body"] = title, body
            if error:
                cell["error"] = error
            yield cell


def _iter_check_entries(
    assertions: list[dict[str, Any]], checks: list[list[Any]], judge_answers: JudgeAnswers
) -> Iterator[CheckEntry]:
    """`checks` holds the constraint results, followed by one result for each of `assertions`."""
    assertions_by_index = {} if checks and checks[0][0] == NOT_GRADED else dict(enumerate(assertions))
    for position, (name, passed, detail) in enumerate(checks, len(assertions) - len(checks)):
        assertion = assertions_by_index.get(position, {})
        assertion_id = assertion.get("id") or name
        entry: CheckEntry = {"assertionId": assertion_id, "check": name, "pass": passed, "detail": detail}
        if name == "judge":
            entry["pass"], reason = judge_answers.get(position, (None, "not run"))
            entry["detail"], entry["soft"] = ": ".join(filter(None, (assertion.get("value"), reason))), True
        yield entry
