"""Read jobs, calls and model choices for pages and the API."""

from django.urls import reverse

from evalcore.schema import build_from_instance
from model_calls.jobs.heartbeat import get_stall_reason, get_usable_providers
from model_calls.jobs.schemas import CallDetail, JobProgress
from model_calls.models import Call, Job
from model_calls.providers.payloads import build_request_body
from model_calls.providers.prices import load_price_table
from model_calls.providers.registry import ModelName
from model_calls.providers.types import ModelRequest


def describe_job(job: Job) -> JobProgress:
    return build_from_instance(
        JobProgress,
        job,
        model=str(job.model),
        reason=job.reason or get_stall_reason(job),
        errors=job.failed,
        in_batches=job.use_batches,
        status_url=reverse("api:job", args=[job.project.slug, job.pk]),
    )


def get_call_request(call: Call) -> ModelRequest | None:
    return None if call.request is None else ModelRequest(**call.job.shared | call.request)


def describe_call(call: Call) -> CallDetail:
    job, request = call.job, get_call_request(call)
    body = None if request is None else build_request_body(job.model, request)
    earlier_errors = call.earlier_errors.splitlines()
    return build_from_instance(CallDetail, call, model=str(job.model), request=body, earlier_errors=earlier_errors)


def list_model_choices() -> list[tuple[str, str]]:
    """Return (model name, note) pairs for a form. The note gives the price and flags a missing API key."""
    usable_providers = get_usable_providers()
    choices = [("demo", "simulated, offline and free")]
    for name, price in load_price_table().models.items():
        key_note = "" if ModelName.parse(name).provider in usable_providers else "; no key is set"
        choices.append((name, f"{price.input:g} in, {price.output:g} out, USD a million tokens{key_note}"))
    return choices
