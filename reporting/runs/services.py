from django.db import transaction
from django.db.models import F, Q

from calibration.evidence.tuning import record_deleted_labels
from cases.models import Dataset, Run
from evalcore.formatting import format_count
from evalweb.deletion import purge_rows
from judging.erasure import discard_orphaned_jobs
from labeling.models import Label, Ruling
from labeling.queues.services import withdraw_run
from model_calls.jobs.deletion import discard_jobs, drop_pending_calls, erase_calls
from model_calls.models import Call, Job, JobState
from projects.access import Access
from projects.audit import record_audit_event
from projects.forms import DeletionSummary
from prompts.models import Generation, get_generation_jobs


def describe_run_deletion(run: Run) -> DeletionSummary:
    labels = sum(model.objects.filter(item__run=run).count() for model in (Label, Ruling))
    judges = run.judgment_sets.values("version__judge").distinct().count()
    rows = f"{format_count(run.item_count, 'item')}, {format_count(labels, 'label')}"
    loss = f"{rows} and the judgments of {format_count(judges, 'judge')}"
    return DeletionSummary("run", run.name, loss, has_labels=labels > 0)


def delete_run(access: Access, run: Run, confirmation: str) -> None:
    describe_run_deletion(run).check_confirmation(confirmation)
    record_audit_event(access, "run.deleted", run.name)
    purge_run(run)


def purge_run(run: Run) -> None:
    """Stop all judging and labelling of `run` as it is hidden, and only then delete its rows."""
    generations = Generation.objects.filter(run=run)
    # Probes, drift checks and proposals span runs, so their jobs stay.
    multi_run_jobs = Job.objects.filter(judge_run__in=run.project.judge_runs.filter(run=None))
    with transaction.atomic():
        discard_jobs(Job.objects.filter(Q(judge_run__run=run) | Q(pk__in=get_generation_jobs(generations))))
        for job in multi_run_jobs.exclude(state=JobState.DONE).order_by("pk"):
            drop_pending_calls(job, run.items.all())
        record_deleted_labels(run)
        withdraw_run(run)
        if Run.objects.filter(pk=run.pk).update(published=False) and run.holdout_cases:
            dataset = Dataset.objects.filter(pk=run.dataset_version.dataset_id)
            dataset.update(deleted_holdout_runs=F("deleted_holdout_runs") + 1)
    erase_calls(Call.objects.filter(job__in=multi_run_jobs, subject__in=run.items.all()))
    purge_rows(Run.with_hidden.filter(pk=run.pk))
    discard_orphaned_jobs()
