"""Store completed calls. The caller must hold the job's lock in a transaction."""

from typing import Any

from django.db.models import Max

from evalweb.bulk import insert_rows, iter_chunks
from model_calls.jobs.call_state import CallState, UsageTotals
from model_calls.jobs.handler import CallResult, JobHandler
from model_calls.jobs.pending_calls import REQUEST_FIELDS
from model_calls.jobs.services import set_job_state
from model_calls.models import Call, Job, JobState, PendingCall
from model_calls.providers.types import ModelResponse

_CALL_COUNTERS = ("succeeded", "failed", "cached", "timed_calls", "total_latency_ms")
_COST_COUNTERS = ("response_count", "unpriced_response_count", "spent_usd", "unconfirmed_usd")
_EMPTY_RESPONSE = ModelResponse("")


def save_results(handler: JobHandler, completed: list[CallState], totals: UsageTotals) -> None:
    """Store `completed` and add `totals` to the job. The first result for a call wins, whoever holds its lease."""
    job = handler.job
    if not completed and not totals.charge_count:
        return
    for chunk in iter_chunks(completed, 1000):
        _store_calls(handler, _dequeue_calls(chunk))
    job.response_count += totals.response_count
    job.unpriced_response_count += totals.unpriced_count
    job.spent_usd += totals.usd
    job.unconfirmed_usd += totals.unconfirmed_usd
    job.input_tokens += totals.usage.total_input
    job.output_tokens += totals.usage.output
    job.save(update_fields=[*_CALL_COUNTERS, *_COST_COUNTERS, "input_tokens", "output_tokens"])
    if not job.pending and job.state != JobState.DONE:
        set_job_state(job, JobState.DONE)
        handler.on_job_done()


def _dequeue_calls(completed: list[CallState]) -> list[CallState]:
    """Delete the `PendingCall` rows of `completed`, and return the calls whose rows still existed."""
    by_id = {call.pending_id: call for call in completed}
    pending = PendingCall.objects.filter(id__in=by_id)
    dequeued = [by_id[pending_id] for pending_id in pending.values_list("id", flat=True)]
    pending.delete()
    return dequeued


def _store_calls(handler: JobHandler, completed: list[CallState]) -> None:
    if not completed:
        return
    job = handler.job
    for call in completed:
        job.failed += call.error is not None
        job.succeeded += call.error is None
        job.cached += call.is_cached
        job.timed_calls += call.latency_ms is not None
        job.total_latency_ms += call.latency_ms or 0
    call_ids = _insert_call_rows(job, [_build_call_row(job, call) for call in completed])
    stored = zip(completed, call_ids, strict=True)
    handler.store_results([CallResult(call.key, pk, call.value, call.error) for call, pk in stored])


def _insert_call_rows(job: Job, rows: list[dict[str, Any]]) -> list[int]:
    # Several times faster than `bulk_create`. The job is locked, so its rows after `last_id` are exactly `rows`.
    last_id = Call.objects.aggregate(last=Max("id"))["last"] or 0
    insert_rows(Call, list(rows[0]), (tuple(row.values()) for row in rows))
    newer = Call.objects.filter(id__gt=last_id).order_by("id").values_list("id", "job_id")
    return [pk for pk, job_id in newer if job_id == job.pk]


def _build_call_row(job: Job, call: CallState) -> dict[str, Any]:
    response, error, totals = call.response or _EMPTY_RESPONSE, call.error, call.totals
    request = {name: getattr(call.sent_request or call.request, name) for name in REQUEST_FIELDS}
    request_overrides = {
        name: value for name, value in request.items() if name not in job.shared or job.shared[name] != value
    }
    return dict(
        job_id=job.pk,
        **call.key._asdict(),
        digest="" if call.is_cached else call.cache_key,
        cause=error.code.value if error else "",
        cached=call.is_cached,
        attempts=call.attempt_count,
        reported_model=response.model,
        stop_reason=response.stop_reason,
        input_tokens=totals.usage.total_input,
        cache_read_tokens=totals.usage.cache_read,
        output_tokens=totals.usage.output,
        cost_usd=None if totals.unpriced_count else totals.usd + totals.unconfirmed_usd,
        latency_ms=call.latency_ms,
        error=str(error or ""),
        earlier_errors="\n".join(call.earlier_errors),
        request=request_overrides if call.attempt_count or call.is_cached else None,
        reply=response.text,
    )
