"""Queries for a stored run's hard results, in the format of `evalsite evaluate`."""

from collections.abc import Iterator

from django.shortcuts import get_object_or_404

from cases.holdout import build_viewable_filter, require_viewable
from cases.models import Output, Run
from cases.scorecards.scorecard import OutputOutcome, ResultRow, ScorecardTotals, build_result_rows
from projects.access import Access

RESULT_BATCH_SIZE = 2000


def get_run_totals(run: Run) -> ScorecardTotals:
    return ScorecardTotals.model_validate(run.totals)


def iter_result_batches(access: Access, run: Run, failures_only: bool = False) -> Iterator[list[ResultRow]]:
    """Exclude unopened holdout cases. Each batch is a separate query, so no cursor stays open."""
    columns = ("id", "case__key", "key", "system", "case__category", "passed", "checks")
    outputs = run.outputs.filter(passed=False) if failures_only else run.outputs.all()
    rows, last_id = outputs.filter(build_viewable_filter(access)).order_by("id").values_list(*columns), 0
    while batch := list(rows.filter(id__gt=last_id)[:RESULT_BATCH_SIZE]):
        yield build_result_rows(OutputOutcome(case, key or None, *rest) for _, case, key, *rest in batch)
        last_id = batch[-1][0]


def get_output_or_404(access: Access, output_id: int) -> Output:
    outputs = Output.objects.filter(run__project=access.project, run__published=True)
    output = get_object_or_404(outputs.select_related("run", "case__dataset"), pk=output_id)
    require_viewable(access, output.case)
    return output
