"""Delete a dataset, with its runs and what judges have copied from it."""

from django.db import transaction

from calibration.evidence.tuning import record_quoted_items
from cases.models import Dataset, ErasedCase, Output, Privacy, Run
from evalcore.formatting import format_count
from evalsite.privacy.judge_text import erase_drafts, erase_examples_from_cases, erase_quotations
from evalsite.privacy.redaction import erase_stored_responses, scrub_cases, truncate_wal
from evalweb.deletion import purge_rows
from labeling.models import Label, Ruling
from model_calls.jobs.deletion import discard_jobs, purge_discarded_jobs
from projects.access import Access, Permission
from projects.audit import record_audit_event
from projects.forms import DeletionSummary
from prompts.models import Generation, get_generation_jobs
from reporting.runs.services import purge_run


def describe_dataset_deletion(dataset: Dataset) -> DeletionSummary:
    case_count = dataset.cases.values("key").distinct().count()
    runs = Run.objects.filter(dataset_version__dataset=dataset)
    label_count = sum(model.objects.filter(item__run__in=runs).count() for model in (Label, Ruling))
    description = (
        f"{format_count(case_count, 'case')}, {format_count(runs.count(), 'run')} "
        f"with {format_count(label_count, 'label')}, and the parts of judges and prompts that quote them"
    )
    return DeletionSummary("dataset", dataset.name, description if case_count else "", has_labels=case_count > 0)


def delete_dataset(access: Access, dataset: Dataset, confirmation: str) -> None:
    if dataset.privacy == Privacy.RESTRICTED:
        access.require_permission(Permission.MANAGE)  # its name could otherwise be reused without the restriction
    describe_dataset_deletion(dataset).check_confirmation(confirmation)
    project, cases = access.project, dataset.cases.all()
    discard_jobs(get_generation_jobs(Generation.objects.filter(dataset_version__dataset=dataset)))
    record_quoted_items(project)
    # Once the cases are gone, no erasure could find the text that was copied from them.
    scrub_cases(project, cases.filter(erased=True))
    erase_examples_from_cases(project, cases)
    erase_quotations(project, Output.objects.filter(case__in=cases), cases)
    erase_drafts(project, lambda proposal: cases.filter(pk__in=proposal.case_ids).exists())
    for run in Run.with_hidden.filter(dataset_version__dataset=dataset):
        purge_run(run)
    with transaction.atomic():  # datasets have no hidden state, so a partial deletion must not be visible
        ErasedCase.objects.bulk_create(
            ErasedCase(project=project, case_id=case_id, case_created_at=created_at)
            for case_id, created_at in cases.filter(erased=True).values_list("pk", "created_at")
        )
        purge_rows(Dataset.objects.filter(pk=dataset.pk))
        record_audit_event(access, "dataset.deleted", dataset.name)
    purge_discarded_jobs()
    erase_stored_responses(project)
    truncate_wal()
