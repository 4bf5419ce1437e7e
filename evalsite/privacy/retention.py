"""Erase text once it is older than its project's retention period."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from pydantic import Field

from cases.models import Case, DatasetVersion, Run, VersionCase
from evalcore.errors import ConflictError
from evalcore.schema import InputSchema, ResponseSchema
from evalsite.privacy.judge_text import erase_drafts
from evalsite.privacy.redaction import erase_stored_responses, scrub_calls, scrub_cases, scrub_runs, truncate_wal
from evalweb.bulk import iter_chunks
from evalweb.deletion import purge_rows
from labeling.queues.services import withdraw_erased_items
from model_calls.models import Call, Job
from projects.access import Access
from projects.audit import record_audit_event
from projects.models import AuditEvent, Project
from prompts.models import get_generation_jobs


class RetentionRequest(InputSchema):
    days: int | None = Field(ge=1, le=36_500, description="Null keeps text for ever.")
    confirm: str = Field("", description="The project's slug. Needed where text would be erased at once.")


class RetentionResult(ResponseSchema):
    days: int | None
    erased_runs: int = 0
    erased_cases: int = 0


def _get_expired_runs(project: Project, cutoff: datetime) -> QuerySet[Run]:
    return Run.with_hidden.filter(project=project, created_at__lt=cutoff)


def _get_expired_cases(project: Project, cutoff: datetime) -> QuerySet[Case]:
    """Return cases created before `cutoff` that no later run or generation uses."""
    versions = DatasetVersion.with_hidden.filter(dataset__project=project)
    in_use = {
        *versions.filter(runs__created_at__gte=cutoff).values_list("pk", flat=True),
        *versions.filter(generations__created_at__gte=cutoff).values_list("pk", flat=True),
    }
    needed = VersionCase.objects.filter(case=OuterRef("pk"), version__in=in_use)
    return Case.objects.filter(~Exists(needed), dataset__project=project, erased=False, created_at__lt=cutoff)


def _compute_cutoff(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)


def count_expired(project: Project, days: int | None) -> RetentionResult:
    if days is None:
        return RetentionResult(days=None)
    runs = _get_expired_runs(project, _compute_cutoff(days)).filter(outputs__erased=False).values("pk").distinct()
    return RetentionResult(
        days=days, erased_runs=runs.count(), erased_cases=_get_expired_cases(project, _compute_cutoff(days)).count()
    )


def set_retention(access: Access, change: RetentionRequest) -> RetentionResult:
    project = access.project
    expired = count_expired(project, change.days)
    if (expired.erased_runs or expired.erased_cases) and change.confirm.strip() != project.slug:
        raise ConflictError(
            f"This erases the text of {_format_counts(expired)} at once, and cannot be undone. "
            f"To proceed, give {project.slug!r} as the confirmation."
        )
    with transaction.atomic():
        project.retention_days = change.days
        project.save(update_fields=["retention_days"])
        record_audit_event(access, "retention.set", f"{change.days} days" if change.days else "for ever")
    _apply_project_retention(project)
    truncate_wal()
    return expired


def apply_retention() -> None:
    """Erase expired text, complete interrupted erasures, and blank text added to erased cases since."""
    for project in Project.objects.filter(deleted=False):
        _apply_project_retention(project)
    truncate_wal()


def _apply_project_retention(project: Project) -> None:
    expired = count_expired(project, project.retention_days)
    change_count = _erase_expired(project, _compute_cutoff(expired.days)) if expired.days else 0
    erased = Case.objects.filter(dataset__project=project, erased=True)
    if erased.exists():
        change_count += scrub_cases(project, erased)
    if expired.erased_runs or expired.erased_cases:
        AuditEvent.objects.create(project=project, action="retention.erased", subject=_format_counts(expired))
    if change_count:
        erase_stored_responses(project)
    withdraw_erased_items(project)


def _erase_expired(project: Project, cutoff: datetime) -> int:
    for ids in iter_chunks(list(_get_expired_cases(project, cutoff).values_list("pk", flat=True))):
        Case.objects.filter(pk__in=ids).update(erased=True)
    # No statistic uses reviews or generations without a run, so they are deleted entirely.
    unfinished = Q(pk__in=get_generation_jobs(project.generations.filter(created_at__lt=cutoff, run=None)))
    jobs = Job.objects.filter(Q(review__created_at__lt=cutoff) | unfinished, project=project)
    change_count = jobs.count()
    purge_rows(jobs)
    change_count += scrub_runs(project, _get_expired_runs(project, cutoff))
    # Match drafts by age too, because their source runs may have been deleted.
    change_count += erase_drafts(project, lambda proposal: proposal.created_at < cutoff)
    return change_count + scrub_calls(Call.objects.filter(job__project=project, ended_at__lt=cutoff))


def _format_counts(expired: RetentionResult) -> str:
    counts = {"run": expired.erased_runs, "case": expired.erased_cases}
    return " and ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count)
