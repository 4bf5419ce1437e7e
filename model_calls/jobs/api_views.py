from django.shortcuts import get_object_or_404

from model_calls.jobs import services
from model_calls.jobs.schemas import JobLimits, JobProgress
from model_calls.jobs.selectors import describe_job
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


@define_endpoint(Permission.VIEW)
def get_job(access: Access, job_id: int) -> JobProgress:
    """The progress of the model calls of a judge run, a generation or a review."""
    return describe_job(get_object_or_404(access.project.jobs, pk=job_id))


@define_endpoint(Permission.SUBMIT)
def cancel_job(access: Access, job_id: int) -> JobProgress:
    """Start no more calls. Those in flight are still stored, and the job can be resumed."""
    job = get_object_or_404(access.project.jobs, pk=job_id)
    services.cancel_job(job)
    return describe_job(job)


@define_endpoint(Permission.SUBMIT, status=202)
def resume_job(access: Access, job_id: int, body: JobLimits) -> JobProgress:
    """Resume a stopped or cancelled job."""
    job = get_object_or_404(access.project.jobs, pk=job_id)
    services.resume_job(job, **body.model_dump(exclude_unset=True))
    return describe_job(job)
