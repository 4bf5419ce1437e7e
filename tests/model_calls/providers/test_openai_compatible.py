"""Differences between OpenAI-compatible servers, through the real SDK against a stand-in."""

import json
import time

import pytest

from judging.models import Judgment
from model_calls.jobs import concurrency
from model_calls.jobs.budget import get_daily_spend
from model_calls.jobs.selectors import describe_call
from model_calls.models import Call
from model_calls.providers.http_errors import classify_status_error
from model_calls.providers.registry import ModelName
from model_calls.providers.truncation import is_token_count_too_low
from model_calls.providers.types import ModelRequest
from testkit.git_repository import GitCheckout
from testkit.standin import KEY
from testkit.standin.responses import build_completion, build_error, build_reply_text
from tests.judging.support import (
    CORRECT,
    SONNET,
    build_criterion,
    count_states,
    get_output_number,
    make_judge,
    run_judging,
    write_judge,
)
from tests.support.generation import SHORT, build_notification_cases, run_demo_generation

MODEL = "openai:local"
PROSE = "The parcel left the depot on time and reached the customer two days later. "


@pytest.fixture
def judge_outputs(standin, project, make_run):
    def run_judge(output_count=3, criteria=(CORRECT,), spec=None, **options):
        version = make_judge(project, criteria, model=MODEL, **spec or {})
        run = project.runs.first() or make_run(outputs=output_count)
        return run_judging(version, run, **options)

    return run_judge


@pytest.fixture
def known_price(monkeypatch, tmp_path):
    price_file = tmp_path / "prices.json"
    price_file.write_text(json.dumps({"models": {MODEL: {"input": 1, "output": 10}}}))
    monkeypatch.setenv("EVALSITE_PRICES", str(price_file))


def reject_formats(*formats, status=400, message="response_format is not supported"):
    def build_response(request):
        is_rejected = request.body.get("response_format", {}).get("type") in formats
        return build_error(status, message) if is_rejected else None

    return build_response


def respond_as_mistral(request):
    if "max_completion_tokens" in request.body:
        return 422, {"detail": [{"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"]}]}
    text = build_reply_text(request)
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Let me see."}]}
    return build_completion(request, [thinking, *({"type": "text", "text": t} for t in (text[:5], text[5:]))])


def reject_max_tokens(request):
    message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    return build_error(400, message) if "max_tokens" in request.body else None


def build_prefixed_responder(prefix):
    return lambda request: build_completion(request, prefix + build_reply_text(request))


USABLE_SERVERS = {
    "think_block": build_prefixed_responder('<think>\nPerhaps {"level": "fail"}.\n</think>\n\n'),
    "closing_tag_only": build_prefixed_responder("Let me see.\n</think>\n\n"),
    "finish_reason_eos": lambda request: build_completion(request, finish_reason="eos"),
    "finish_reason_null": lambda request: build_completion(request, finish_reason=None),
    "mistral": respond_as_mistral,
    "no_max_tokens": reject_max_tokens,
    "no_json_schema": reject_formats("json_schema"),
    "no_json_schema_unexplained": reject_formats("json_schema", status=422, message="Invalid request"),
    "no_response_format": reject_formats("json_schema", "json_object"),
    "error_in_200_once": lambda request: (200, build_error(502, "Upstream")[1]) if request.attempt == 1 else None,
}
each_usable_server = pytest.mark.parametrize("respond", USABLE_SERVERS.values(), ids=USABLE_SERVERS)


@each_usable_server
def test_judging_scores_every_output(standin, judge_outputs, respond):
    standin.respond = respond
    assert judge_outputs().state == "done"
    assert list(Judgment.objects.values_list("score", flat=True)) == [1, 1, 1]


@each_usable_server
def test_generation_stores_only_the_reply(standin, access, respond):
    standin.respond = respond
    texts = run_demo_generation(access, [SHORT], model=MODEL).run.outputs.values_list("text", flat=True)
    assert list(texts) == ["A reply from the stand-in."] * 3
    variant = {"id": "brief", "prompt": "Write a notification for {{brief}}"}
    structured = run_demo_generation(access, [variant], model=MODEL, cases=build_notification_cases(1), dataset="other")
    assert structured.run.outputs.get().title == "As the stand-in sees it."


@each_usable_server
def test_review_reads_every_reply(standin, cli, tmp_path, monkeypatch, respond):
    checkout = GitCheckout(tmp_path / "repository")
    monkeypatch.chdir(checkout.root)
    checkout.commit_weaker_reply_prompt()
    standin.respond = respond
    result = cli("review", "--base", "main", "--head", "change", "--manifest", checkout.manifest, "--model", MODEL)
    assert (result.exit_code, list(Call.objects.values_list("cause", flat=True))) == (0, ["", ""])


def test_negotiated_format_is_reused_and_shown_in_call_detail(standin, judge_outputs):
    standin.respond = reject_formats("json_schema")
    judge_outputs(5, concurrency=1)
    assert standin.calls == 6
    assert describe_call(Call.objects.latest("pk")).request == standin.requests[-1].body
    assert standin.requests[-1].body["response_format"] == {"type": "json_object"}


def test_one_rejected_input_does_not_disable_json_schema(standin, judge_outputs):
    standin.respond = lambda request: build_error(400, "Invalid schema") if standin.calls == 2 else None
    judge_outputs(3, concurrency=1)
    assert standin.requests[-1].body["response_format"]["type"] == "json_schema"


def test_token_limit_reaches_server_that_ignores_max_completion_tokens(standin, judge_outputs):
    judge_outputs(1, spec={"max_tokens": 99})
    assert standin.requests[0].body["max_tokens"] == 99


def test_base_url_query_and_azure_key_header_are_sent(standin, judge_outputs, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{standin.url}/v1?api-version=2026-10-01")
    assert judge_outputs(1).scored == 1
    assert dict(standin.requests[0].query) == {"api-version": "2026-10-01"}
    assert standin.requests[0].headers["api-key"] == KEY


@pytest.mark.parametrize("reasoning_token_count", [2_000, 20_000])
def test_tokens_reported_only_in_total_count_against_budget(
    standin, project, judge_outputs, known_price, reasoning_token_count
):
    usage = {"prompt_tokens": 300, "completion_tokens": 30, "total_tokens": 330 + reasoning_token_count}
    standin.respond = lambda request: build_completion(request, usage=usage)
    progress = judge_outputs(100, budget_usd=0.5, concurrency=2)
    billed_usd = standin.calls * (300 + 10 * (30 + reasoning_token_count)) / 1e6
    assert progress.stopped_by == "run_budget"
    assert progress.cost_usd == pytest.approx(billed_usd) == get_daily_spend(project).usd
    assert billed_usd <= 0.5


@pytest.mark.parametrize(
    ("detail", "expected_seconds"),
    [
        ({"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}]}, 37),
        ({"message": "Check your plan and billing details. Please retry in 4.5s."}, 4.5),
        ({"message": "Please try again in 1m2.5s."}, 62.5),
        ({"message": "Please try again in 250ms."}, 0.25),
    ],
)
def test_status_error_reads_retry_delay_from_body(detail, expected_seconds):
    error = classify_status_error(429, json.dumps([{"error": detail}]), ModelName.parse(MODEL))
    assert (error.code, error.retry_after) == ("rate_limited", expected_seconds)


def test_retry_waits_for_delay_in_body(standin, judge_outputs):
    arrival_times = []

    def build_response(request):
        arrival_times.append(time.monotonic())
        body = [build_error(429, "Quota exceeded", details=[{"retryDelay": "25s"}])[1]]
        return (429, body) if request.attempt == 1 else None

    standin.respond = build_response
    assert judge_outputs(1).scored == 1
    assert arrival_times[1] - arrival_times[0] >= 25 / 50  # `short_waits` divides delays by 50


def test_quota_window_without_retry_after_loses_no_output(standin, judge_outputs):
    accepted_times = []

    def build_response(request):
        now = time.monotonic()
        if sum(now - accepted < 60 / 50 for accepted in accepted_times) >= 40:
            return build_error(429, "Too many requests")
        return accepted_times.append(now)

    standin.respond = build_response
    assert (judge_outputs(100).state, count_states()) == ("done", {"scored": 100})


def test_exhausted_quota_leaves_outputs_pending(standin, judge_outputs, monkeypatch):
    monkeypatch.setattr(concurrency, "OUTAGE_TIMEOUT_SECONDS", 0.5)
    standin.respond = lambda request: build_error(429, "Daily quota used") if standin.calls > 40 else None
    progress = judge_outputs(100)
    assert (progress.stopped_by, progress.errors, "Daily quota used" in progress.reason) == ("provider", 0, True)


BLOCKED_CHOICE = {"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}
FLAGGED = build_error(403, "Input was flagged", metadata={"reasons": ["violence"], "flagged_input": "Answer"})
ERROR_CHOICE = {"finish_reason": "error", "message": {"content": '{"correct": {"level": "pass"}}'}}


@pytest.mark.parametrize(
    ("response", "expected_state", "expected_text"),
    [
        ((200, {"choices": [BLOCKED_CHOICE]}), "refused", "declined"),
        (FLAGGED, "refused", "violence"),
        ((200, FLAGGED[1]), "refused", "violence"),
        (build_error(400, "Prompt was filtered", code="content_filter"), "refused", "filtered"),
        ((200, build_error(502, f"Upstream refused {KEY}")[1]), "provider_error", "Upstream refused [key]"),
        ((200, {"choices": [ERROR_CHOICE]}), "provider_error", "finish_reason"),
        ((200, {"choices": [ERROR_CHOICE | build_error(503, "Busy")[1]]}), "overloaded", "Busy"),
        (build_error(429, "Request exceeds the quota"), "rate_limited", "exceeds the quota"),
    ],
)
def test_failure_of_one_input_does_not_stop_run(standin, judge_outputs, response, expected_state, expected_text):
    standin.respond = lambda request: response if get_output_number(request) == 0 else None
    assert (judge_outputs().state, count_states()) == ("done", {"scored": 2, expected_state: 1})
    assert expected_text in Judgment.objects.get(score=None).error


def test_flagged_input_does_not_stop_repeated_run(standin, judge_outputs):
    standin.respond = lambda request: FLAGGED if get_output_number(request) else None
    assert [judge_outputs(30).state for _ in range(2)] == ["done", "done"]
    assert count_states() == {"scored": 1, "refused": 29}


def test_error_inside_200_is_billed_for_its_usage(standin, judge_outputs, known_price):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    failure = (200, {"choices": [ERROR_CHOICE], "usage": usage})
    standin.respond = lambda request: failure if request.attempt == 1 else None
    assert judge_outputs(1).cost_usd == pytest.approx(0.004)


@pytest.mark.parametrize("status", [400, 422, 429])
def test_spent_proxy_budget_stops_run_with_outputs_pending(standin, judge_outputs, status):
    standin.respond = lambda request: build_error(status, "Max budget: 5", type="budget_exceeded")
    progress = judge_outputs()
    assert (progress.stopped_by, progress.pending, standin.calls) == ("provider", 3, 3)
    assert "spend cap" in progress.reason and "Max budget: 5" in progress.reason


def test_null_finish_reason_at_token_limit_is_cut_off(standin, access):
    standin.respond = lambda request: build_completion(
        request, "Half a", None, {"prompt_tokens": 9, "completion_tokens": request.body["max_tokens"]}
    )
    run_demo_generation(access, [SHORT], model=MODEL, max_tokens=50)
    assert set(Call.objects.values_list("cause", flat=True)) == {"cut_off"}


def truncate_long_prompts(request):
    prompt_token_count = min(len(request.system + request.user) // 4, 4096)
    return build_completion(request, usage={"prompt_tokens": prompt_token_count, "completion_tokens": 9})


@pytest.mark.parametrize(("sentence_count", "expected_state"), [(180, "scored"), (250, "too_long")])
def test_judging_does_not_score_truncated_prompt(standin, judge_outputs, sentence_count, expected_state):
    standin.respond = truncate_long_prompts
    progress = judge_outputs(spec={"guidance": PROSE * sentence_count})
    assert count_states() == {expected_state: 3}
    assert ("OLLAMA_CONTEXT_LENGTH" in progress.reason) == (expected_state == "too_long")


def test_generation_does_not_grade_reply_to_truncated_prompt(standin, access):
    standin.respond = truncate_long_prompts
    cases = [{"id": "long", "input": PROSE * 500}, {"id": "short", "input": PROSE}]
    outputs = run_demo_generation(access, [SHORT], model=MODEL, cases=cases).run.outputs
    assert sorted(output.error.partition(":")[0] for output in outputs.all()) == ["", "too_long"]


@pytest.mark.parametrize(
    ("text", "prompt_token_count", "expected"),
    [
        (PROSE * 500, 3000, True),
        (PROSE * 500, 7500, False),
        (PROSE * 500, 9, False),
        (" " * 50_000 + PROSE * 100, 2000, False),
        ("荷物は予定通りに倉庫を出ました。" * 2000, 3000, True),
        ("荷物は予定通りに倉庫を出ました。" * 2000, 16_000, False),
    ],
    ids=lambda value: str(value)[:8],
)
def test_is_token_count_too_low_compares_count_with_text(text, prompt_token_count, expected):
    assert is_token_count_too_low(ModelRequest(text), prompt_token_count) is expected


@pytest.mark.parametrize(
    ("prompt_token_count", "context_length", "truncated_count", "fingerprint", "expected_state"),
    [
        (2048, 4096, 4096, "fp_ollama", "scored"),
        (2050, 4096, 2050, "fp_ollama", "scored"),
        (4095, 4096, 4096, "fp_ollama", "scored"),
        (2048, 131_072, 131_072, None, "scored"),
        (4100, 4096, 4096, None, "too_long"),
        (4100, 4096, 2060, "fp_ollama", "too_long"),
        (3010, 3000, 3000, None, "too_long"),
    ],
)
def test_probe_distinguishes_whole_prompt_from_truncated_prompt(
    standin,
    judge_outputs,
    known_price,
    prompt_token_count,
    context_length,
    truncated_count,
    fingerprint,
    expected_state,
):
    reported_counts = []

    def build_response(request):
        count = prompt_token_count + len(request.user.split()) - len(standin.requests[0].user.split())
        reported_counts.append(count if count <= context_length else truncated_count)
        usage = {"prompt_tokens": reported_counts[-1], "completion_tokens": 10}
        return build_completion(request, usage=usage, system_fingerprint=fingerprint)

    standin.respond = build_response
    progress = judge_outputs(1, spec={"guidance": PROSE * 130})
    assert count_states() == {expected_state: 1}
    assert progress.cost_usd == pytest.approx((sum(reported_counts) + 100 * standin.calls) / 1e6)
    assert describe_call(Call.objects.get()).request == standin.requests[0].body


def test_failed_probe_bills_first_response_and_retries(standin, judge_outputs, known_price):
    standin.respond = truncate_long_prompts
    standin.fault = lambda request: "500" if standin.calls == 2 else None
    progress = judge_outputs(1, spec={"guidance": PROSE * 250})
    assert (count_states(), progress.input_tokens) == ({"too_long": 1}, 3 * 4096)


@pytest.mark.parametrize(
    "message", ["This model's maximum context length is 8192 tokens", "The range of max_tokens is [1, 8192]"]
)
@pytest.mark.parametrize("effort", ["", "high"])
def test_rejected_automatic_token_limit_is_lowered(standin, judge_outputs, message, effort):
    def build_response(request):
        token_limit = request.body["max_tokens"]
        if token_limit > 8192:
            return build_error(400, message)
        if token_limit < 3000:
            return build_completion(request, "", "length", {"prompt_tokens": 9, "completion_tokens": token_limit})
        return None

    standin.respond = build_response
    assert judge_outputs(30, spec={"effort": effort}).scored == 30


@pytest.mark.parametrize("use_batches", [False, True])
def test_schema_that_anthropic_rejects_as_too_large_loses_no_score(
    standin, project, make_run, monkeypatch, use_batches
):
    def find_request_error(body, path):
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        return "The compiled grammar is too large" if schema and len(schema["properties"]) > 2 else None

    monkeypatch.setattr("testkit.standin.server.find_request_error", find_request_error)
    criteria = [build_criterion(f"q{index}", "ordinal", *range(7)) for index in range(7)]
    reply = {f"q{index}": {"level": str(index)} for index in range(7)}
    standin.answer = lambda request: (
        {key: reply[key] for key in request.schema["properties"]} if request.schema else reply
    )
    version = make_judge(project, criteria, model=SONNET)
    assert run_judging(version, make_run(outputs=25), use_batches=use_batches).scored == 25 * 7
    scores = set(Judgment.objects.values_list("criterion__key", "score"))
    assert scores == {(f"q{index}", index) for index in range(7)}


LARGE_RUBRIC = [build_criterion(f"q{index}", "ordinal", *range(101)) for index in range(20)]


def test_oversized_schema_is_split_and_every_part_is_billed(standin, judge_outputs, known_price):
    standin.answer = lambda request: {key: {"level": key[1:]} for key in request.schema["properties"]}
    standin.fault = lambda request: "500" if "q19" in request.user and request.attempt == 1 else None
    progress = judge_outputs(2, LARGE_RUBRIC)
    assert (progress.scored, progress.cost_usd, standin.calls) == (40, pytest.approx(6 * 0.002), 8)
    assert {request.body["response_format"]["type"] for request in standin.requests} == {"json_schema"}
    scores = set(Judgment.objects.values_list("criterion__key", "score"))
    assert scores == {(f"q{index}", index) for index in range(20)}
    assert (judge_outputs(2, LARGE_RUBRIC, spec={"name": "copy"}).cached, standin.calls) == (40, 8)


def test_invalid_part_of_split_schema_gives_no_score(standin, judge_outputs):
    standin.fault = lambda request: "near_miss" if "q0" in request.schema["properties"] else None
    judge_outputs(1, LARGE_RUBRIC)
    assert (count_states(), standin.calls) == ({"off_scale": 20}, 6)


def test_judge_command_exits_4_with_server_message_when_every_call_is_rejected(standin, cli, make_run, tmp_path):
    make_run("r", 3)
    arguments = ("judge", "--run", "r", "--judge", write_judge(tmp_path, model=MODEL), "--wait")
    standin.respond = lambda request: build_error(400, "System messages are disabled")
    for _ in range(2):
        result = cli(*arguments)
        assert (result.exit_code, "done" in result.stdout) == (4, False)
        assert "System messages are disabled" in result.stderr
    standin.respond = lambda request: None
    assert (cli(*arguments).exit_code, count_states()) == (0, {"scored": 3})


@pytest.mark.parametrize(
    "build_response",
    [
        lambda request: build_error(400, "The request exceeds the available context size"),
        lambda request: (200, {"choices": [BLOCKED_CHOICE]}),
        truncate_long_prompts,
    ],
    ids=["context_exceeded", "blocked", "truncated"],
)
def test_run_with_no_accepted_prompt_is_not_done(standin, judge_outputs, build_response):
    standin.respond = build_response
    progress = judge_outputs(spec={"guidance": PROSE * 500})
    assert (progress.state, progress.stopped_by, progress.errors) == ("stopped", "provider", 3)
