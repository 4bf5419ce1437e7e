"""Blank the text of cases, runs or outputs in every table. Each operation is idempotent."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from calibration.evidence.tuning import record_quoted_items
from cases.models import Case, Item, Output, Run
from evalsite.privacy.inventory import ERASED, ERASURE_RULES, ErasureRule
from evalsite.privacy.judge_text import erase_drafts, erase_examples, erase_quotations
from evalweb.bulk import iter_chunks
from model_calls.jobs.deletion import erase_calls
from model_calls.models import Call
from projects.models import IdempotencyRecord, Project
from prompts.models import AssertionResult, get_generation_jobs


def scrub_cases(project: Project, cases: QuerySet[Case]) -> int:
    """Erase `cases` and all text about them in any run. Return the change count."""
    change_count = _scrub_judges(project, Output.objects.filter(case__in=cases), cases)
    change_count += erase_drafts(project, lambda proposal: cases.filter(pk__in=proposal.case_ids).exists())
    change_count += _apply_erasure_rules("case", cases)
    return change_count + scrub_calls(Call.objects.filter(case_id__in=cases))


def scrub_runs(project: Project, runs: QuerySet[Run]) -> int:
    """Erase the outputs of `runs` and all text about them, but not their cases."""
    change_count = _scrub_judges(project, Output.objects.filter(run__in=runs), Case.objects.none())
    items = Item.objects.filter(run__in=runs)
    change_count += erase_drafts(project, lambda proposal: items.filter(pk__in=proposal.tuning_item_ids).exists())
    change_count += _apply_erasure_rules("run", runs)
    change_count += scrub_calls(Call.objects.filter(job__kind="judge", subject__in=items))
    generation_jobs = get_generation_jobs(project.generations.filter(run__in=runs))
    return change_count + scrub_calls(Call.objects.filter(job__in=generation_jobs))


def scrub_outputs(project: Project, output_ids: Iterable[int]) -> int:
    """Erase `output_ids`, the other side of any pair, and all text about them, but not their cases."""
    change_count = 0
    for ids in iter_chunks(output_ids, 500):
        items = Item.objects.filter(Q(output__in=ids) | Q(output_b__in=ids))
        outputs = Output.objects.filter(Q(pk__in=ids) | Q(item__in=items) | Q(item_as_b__in=items))
        change_count += _scrub_judges(project, outputs, Case.objects.none())
        tuning_item_ids = set(items.values_list("pk", flat=True))
        change_count += erase_drafts(
            project,
            lambda proposal, ids=tuning_item_ids: not ids.isdisjoint(proposal.tuning_item_ids),  # type: ignore[misc]
        )
        change_count += scrub_calls(Call.objects.filter(job__kind="judge", subject__in=items))
        for run_id, case_id in outputs.filter(run__generation__isnull=False).values_list("run", "case"):
            jobs = get_generation_jobs(project.generations.filter(run=run_id))
            change_count += scrub_calls(Call.objects.filter(job__in=jobs, case_id=case_id))
            AssertionResult.objects.filter(variant__generation__run=run_id, case=case_id).update(reason="")
        for rule in ERASURE_RULES:
            model = apps.get_model(rule.model)
            if model in (Item, Output):
                rows = items if model is Item else outputs
            elif rule.case.endswith("item__case"):
                rows = model._base_manager.filter(**{f"{rule.case.removesuffix('__case')}__in": items})
            else:
                continue
            change_count += _redact_in_batches(rows, rule)
    return change_count


def _scrub_judges(project: Project, outputs: QuerySet[Output], cases: QuerySet[Case]) -> int:
    if outputs.filter(erased=False).exists():
        record_quoted_items(project)
    return erase_examples(project, outputs, cases) + erase_quotations(project, outputs, cases)


def scrub_calls(calls: QuerySet[Call]) -> int:
    change_count = 0
    for batch in _iterate_batches(calls.exclude(request__isnull=True, reply="", error="", earlier_errors="")):
        erase_calls(batch)
        change_count += 1
    return change_count


def erase_stored_responses(project: Project) -> None:
    """Clear idempotency response bodies, which may quote erased text. Keys remain, so no retry runs twice."""
    IdempotencyRecord.objects.filter(project=project, body__isnull=False).update(body=None)


def truncate_wal() -> None:
    """Truncate SQLite's write-ahead log on commit, because it contains pages from before the erasure."""
    if connection.vendor == "sqlite":
        transaction.on_commit(_run_checkpoint)


def _run_checkpoint() -> None:
    # A checkpoint blocks writers while it waits for readers, so its timeout is short. `apply_retention` retries.
    with connection.cursor() as cursor:
        (busy_timeout_ms,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout=1000")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout={busy_timeout_ms}")


def _apply_erasure_rules(scope_kind: Literal["case", "run"], scope: QuerySet) -> int:
    change_count = 0
    for rule in ERASURE_RULES:
        if lookup := getattr(rule, scope_kind):
            rows = apps.get_model(rule.model)._base_manager.filter(**{f"{lookup}__in": scope})
            change_count += _redact_in_batches(rows, rule)
    return change_count


def _redact_in_batches(rows: QuerySet, rule: ErasureRule) -> int:
    batches = list(_iterate_batches(_filter_unerased(rows, rule)))
    for batch in batches:
        _redact_rows(batch, rule)
    return len(batches)


def _filter_unerased(rows: QuerySet, rule: ErasureRule) -> QuerySet:
    is_erased = Q(**{f"{name}__in": ["", ERASED] for name in rule.marked_fields})
    for name, blank in rule.blank_values.items():
        if isinstance(blank, list):
            rows = rows.alias(**{f"{name}_text": Cast(name, TextField())})
            is_erased &= Q(**{f"{name}_text": "[]"})
        else:
            is_erased &= Q(**{f"{name}__isnull": True} if blank is None else {name: blank})
    return rows.exclude(is_erased)


def _iterate_batches(rows: QuerySet) -> Iterator[QuerySet]:
    """Yield `rows` in batches, so that each write transaction is short enough not to block labelling."""
    for ids in iter_chunks(list(rows.values_list("pk", flat=True)), 1000):
        yield rows.model._base_manager.filter(pk__in=ids)


@transaction.atomic
def _redact_rows(rows: QuerySet, rule: ErasureRule) -> None:
    rows.update(**rule.blank_values)
    for name in rule.marked_fields:
        rows.exclude(**{name: ""}).update(**{name: ERASED})
    if hasattr(rows.model, "checks"):
        _redact_check_details(rows)


def _redact_check_details(rows: QuerySet) -> None:
    """Erase each check's detail, which quotes the case and the output. Its name and result remain."""
    ids_by_checks: dict[str, list[Any]] = defaultdict(list)
    for pk, checks in rows.values_list("pk", "checks"):
        if any(detail for _, _, detail in checks):
            redacted = [[name, passed, detail and ERASED] for name, passed, detail in checks]
            ids_by_checks[json.dumps(redacted)].append(pk)
    for checks, ids in ids_by_checks.items():
        rows.model._base_manager.filter(pk__in=ids).update(checks=json.loads(checks))
