"""Erase text from judge versions, and delete judges."""

from django.db import transaction

from evalcore.errors import ConflictError
from evalcore.schema import compute_digest
from evalweb.deletion import purge_rows
from judging.inputs import build_shared_request_fields
from judging.models import Judge, JudgeVersion, Judgment
from judging.versions import build_instructions, build_judge_spec
from model_calls.jobs.deletion import discard_jobs, erase_calls, purge_discarded_jobs
from model_calls.models import Call, Job
from projects.access import Access
from projects.audit import record_audit_event
from projects.forms import DeletionSummary


@transaction.atomic
def erase_from_version(version: JudgeVersion, examples: list[dict], guidance: str) -> None:
    """Keep only `examples`, `guidance` and `version.prompt`, and erase the requests that carried the rest."""
    version.examples, version.guidance, version.erased = examples, guidance, True
    version.instructions = build_instructions(build_judge_spec(version), version.rubric_version.spec)
    # The content no longer matches the digest, so uploading the same file again must create a new version.
    version.digest = compute_digest([version.digest, "erased"])
    version.save(update_fields=["prompt", "examples", "guidance", "erased", "instructions", "digest"])
    for judge_run in version.judge_runs.exclude(job=None):
        erase_calls(Call.objects.filter(job__judge_run=judge_run))
        shared = build_shared_request_fields(version, judge_run.pairs)
        Job.objects.filter(judge_run=judge_run).update(shared=shared)


def discard_orphaned_jobs() -> None:
    """Delete the jobs, calls and call text of judge runs that were deleted with their run or judge."""
    discard_jobs(Job.objects.filter(kind="judge", judge_run=None))
    purge_discarded_jobs()


def describe_judge_deletion(judge: Judge) -> DeletionSummary:
    # Unpublished judgments are deleted too, and including them allows an index-only count.
    judgment_count = Judgment._base_manager.filter(version__in=judge.versions.all()).count()
    contents = f"{judgment_count:,} judgments, though no labels"
    return DeletionSummary("judge", judge.name, contents, has_labels=False)


def delete_judge(access: Access, judge: Judge) -> None:
    if panel := JudgeVersion.objects.filter(members__judge=judge).first():
        raise ConflictError(f"{judge.name} is a member of the panel {panel.judge.name}. Delete that first.")
    discard_jobs(Job.objects.filter(judge_run__version__judge=judge))
    with transaction.atomic():  # otherwise a gate could read a partly deleted judge
        record_audit_event(access, "judge.deleted", judge.name)
        purge_rows(Judge.objects.filter(pk=judge.pk))
    discard_orphaned_jobs()
