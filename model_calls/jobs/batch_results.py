"""Store the results of an ended provider batch, with the same retry policy as individual calls."""

from collections.abc import AsyncIterator

from django.db import transaction

from model_calls.jobs.budget import record_spend
from model_calls.jobs.call_state import CallState, UsageTotals
from model_calls.jobs.concurrency import OUTAGE_FAILURE_COUNT, format_outage_message
from model_calls.jobs.event_loop import EventLoopThread
from model_calls.jobs.handler import JobHandler
from model_calls.jobs.pending_calls import build_call_states, prepare_calls
from model_calls.jobs.results import save_results
from model_calls.jobs.services import lock_job
from model_calls.models import PendingCall, ProviderBatch
from model_calls.providers.anthropic import AnthropicProvider, BatchResult
from model_calls.providers.prices import build_cost_function
from model_calls.providers.schema_splitting import is_schema_size_error
from model_calls.providers.types import CallError, CallErrorCode, FatalProviderError, ModelResponse

RESULT_CHUNK_SIZE = 500


def collect_batch_results(
    handler: JobHandler, provider: AnthropicProvider, loop: EventLoopThread, batch: ProviderBatch
) -> str:
    """Store the results of `batch`, and return a fatal error message or "". Idempotent."""
    results = provider.iter_batch_results(batch.remote_id)
    fatal_error = ""
    while chunk := loop.run(_read_result_chunk(results, batch.tag)):
        # The provider validates requests after it accepts a batch, so an unsupported parameter first shows here.
        if _are_all_rejected(chunk) and (fatal_error or _is_provider_outage(handler, chunk)):
            fatal_error = format_outage_message(next(iter(chunk.values())))
            continue
        _store_result_chunk(handler, batch, chunk)
        fatal_errors = (str(result) for result in chunk.values() if isinstance(result, FatalProviderError))
        fatal_error = next(fatal_errors, fatal_error)
    return fatal_error


def _are_all_rejected(results: dict[int, BatchResult]) -> bool:
    return all(
        isinstance(result, CallError) and result.code is CallErrorCode.REJECTED and not is_schema_size_error(result)
        for result in results.values()
    )


def _is_provider_outage(handler: JobHandler, rejected: dict[int, BatchResult]) -> bool:
    """Return whether `rejected` indicates an outage. Requests rejected in an earlier job do not count."""
    if handler.job.response_count:
        return False
    calls, _ = prepare_calls(handler, list(PendingCall.objects.filter(id__in=rejected)))
    return sum(CallErrorCode.REJECTED not in call.known_error_codes for call in calls) >= OUTAGE_FAILURE_COUNT


async def _read_result_chunk(results: AsyncIterator[tuple[str, BatchResult]], tag: str) -> dict[int, BatchResult]:
    chunk = {}
    async for request_id, result in results:
        chunk[int(request_id.removeprefix(f"{tag}-"))] = result
        if len(chunk) == RESULT_CHUNK_SIZE:
            break
    return chunk


@transaction.atomic
def _store_result_chunk(handler: JobHandler, batch: ProviderBatch, results: dict[int, BatchResult]) -> None:
    lock_job(handler.job)
    pending_calls = list(PendingCall.objects.filter(id__in=results, batch_id=batch.pk))
    cost_function = build_cost_function(handler.job.model, use_batches=True)
    totals, completed = UsageTotals(), []
    for call in build_call_states(handler, pending_calls):
        result, was_erased = results[call.pending_id], call.error is not None
        if isinstance(result, ModelResponse):
            totals.add_charge(call.charge_response(result, cost_function))
        if not was_erased and not _apply_result(handler, call, result):
            continue
        if call.should_retry and not was_erased:
            call.prepare_retry()
            retry_state = call.dump_retry_state()
            PendingCall.objects.filter(pk=call.pending_id).update(batch_id=0, retry_state=retry_state)
        else:
            completed.append(call)
    save_results(handler, completed, totals)
    record_spend(handler.job, totals)


def _apply_result(handler: JobHandler, call: CallState, result: BatchResult) -> bool:
    """Record `result` on `call`. Return False if the provider never attempted the request."""
    if isinstance(result, ModelResponse):
        call.record_response(result, handler.parse_response)
    elif isinstance(result, CallError):
        if is_schema_size_error(result) and call.request.response_format == "json_schema":
            call.error = result  # no retry cost: `load_retry_state` moves the schema into the prompt
        else:
            call.record_error(result)
    else:
        return False
    call.attempt_count += 1
    return True
