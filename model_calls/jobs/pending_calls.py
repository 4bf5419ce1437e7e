"""Build requests from `PendingCall` rows, and serve them from the cache where possible."""

from collections import defaultdict
from dataclasses import fields
from operator import itemgetter

from evalcore.schema import compute_digest
from model_calls.jobs.call_state import CallState
from model_calls.jobs.handler import CallKey, JobHandler
from model_calls.models import Call, Job, PendingCall
from model_calls.providers.prices import find_price
from model_calls.providers.reasoning import add_reasoning_allowance
from model_calls.providers.registry import ModelName
from model_calls.providers.schema_splitting import split_schema
from model_calls.providers.types import CallError, FatalProviderError, ModelRequest, ModelResponse

REQUEST_FIELDS = tuple(field.name for field in fields(ModelRequest))
_CACHE_KEY_FIELDS = [name for name in REQUEST_FIELDS if name not in ("token_limit_key", "response_format")]


def describe_privacy_violation(model: ModelName) -> str:
    """Return why restricted text must not be sent to `model`, or "" if it may."""
    if not model.is_external:
        return ""
    return f"The dataset is restricted, so its text is never sent to an outside provider such as {model}."


def prepare_calls(handler: JobHandler, pending_calls: list[PendingCall]) -> tuple[list[CallState], list[CallState]]:
    """Return the calls that need a request, and those already completed by a cache hit or a build error."""
    job = handler.job
    if (violation := describe_privacy_violation(job.model)) and handler.has_restricted_text():
        raise FatalProviderError(violation)
    calls = build_call_states(handler, pending_calls)
    if job.use_cache:
        _apply_cached_responses(handler, calls)
    completed = [call for call in calls if call.is_cached or call.error]
    ready = [call for call in calls if not (call.is_cached or call.error)]
    for call in ready:
        call.partial_schemas = split_schema(job.model, call.request.schema)
    return ready, completed


def build_call_states(handler: JobHandler, pending_calls: list[PendingCall]) -> list[CallState]:
    job, calls = handler.job, []
    price = find_price(job.model) if job.model.is_metered else None
    can_raise_token_limit = job.model.is_metered and not handler.has_explicit_token_limit()
    writes_cache = job.use_cache or (handler.always_writes_cache and job.model.provider != "exec")
    keys = [CallKey(row.subject, row.case_id, row.sample, row.step) for row in pending_calls]
    for pending_call, key, request in zip(pending_calls, keys, handler.build_requests(keys), strict=True):
        if isinstance(request, CallError):
            call = CallState(pending_call.pk, key, ModelRequest(""), error=request)
        else:
            cache_key = _compute_cache_key(job, key, request) if writes_cache else ""
            call = CallState(pending_call.pk, key, request, cache_key)
        if can_raise_token_limit:
            call.default_token_limit = call.request.max_tokens
            call.request = add_reasoning_allowance(call.request)
        if pending_call.retry_state:
            call.load_retry_state(pending_call.retry_state)
        call.max_cost_usd = price.compute_max_cost(call.request, job.use_batches) if price else 0
        calls.append(call)
    return calls


def _compute_cache_key(job: Job, key: CallKey, request: ModelRequest) -> str:
    parts = (getattr(request, name) for name in _CACHE_KEY_FIELDS)
    return compute_digest([job.project_id, job.model, key.sample, *parts])[:32]


def _apply_cached_responses(handler: JobHandler, calls: list[CallState]) -> None:
    stored = Call.objects.filter(digest__in={call.cache_key for call in calls} - {""})
    rows = stored.values_list("job_id", "digest", "cause", "reply", "reported_model", "stop_reason")
    responses, error_codes = {}, defaultdict(set)
    # The oldest job's response wins.
    for job_id, digest, cause, reply, model, stop_reason in sorted(rows, key=itemgetter(0)):
        if cause:
            error_codes[digest].add(cause)
        # A job ignores its own responses. Otherwise timing would decide which of two equal requests is cached.
        elif job_id != handler.job.pk and digest not in responses:
            responses[digest] = ModelResponse(reply, model, stop_reason=stop_reason)
    for call in calls:
        call.known_error_codes = tuple(error_codes.get(call.cache_key, ()))
        if response := responses.get(call.cache_key):
            call.record_response(response, handler.parse_response)
            call.is_cached = call.error is None
            if not call.is_cached:
                call.response = call.error = None
