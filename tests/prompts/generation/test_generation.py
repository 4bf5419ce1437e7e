from datetime import timedelta

import pytest
from django.urls import reverse

from cases.checks import assertions, patterns
from cases.models import Case, Privacy
from evalsite.privacy.redaction import scrub_runs
from evalsite.privacy.services import ErasureRequest, erase_case
from model_calls.jobs.execution import run_job_to_completion
from model_calls.jobs.handler import load_job_handler
from model_calls.jobs.pending_calls import build_call_states
from model_calls.jobs.results import save_results
from model_calls.models import Call, Job
from model_calls.providers import types
from prompts.generation.finalization import finish_generation, finish_overdue_generations
from prompts.generation.services import start_assertion_job
from prompts.models import AssertionResult, Generation, PendingOutput
from reporting.runs.services import delete_run
from tests.support.generation import (
    LONG,
    SHORT,
    build_notification_cases,
    build_script_command,
    build_support_cases,
    complete_generation,
    run_demo_generation,
    start_demo_generation,
)
from tests.support.members import make_api_client

API = "/api/v1/projects/default/"
REQUEST_BODY = {"model": "demo", "variants": [SHORT, LONG], "cases": build_support_cases()}
JUDGED_CASES = build_support_cases(assertions=[{"type": "judge", "value": "is kind"}])
STRATEGIES = [{"id": name, "strategy": name} for name in ("v0", "v1", "v2")]


def get_pass_counts(run):
    return {group["name"]: group["passed"] for group in run.totals["systems"]}


def test_generation_stores_run_with_its_settings(api):
    details = {"name": "try", "commit": "abc", "experiment_url": "https://example.com/1", "effort": "low"}
    started = api.post(API + "generations/", REQUEST_BODY | details)
    assert (started.status_code, started.json()["state"], started.json()["run_id"]) == (202, "running", None)
    run = complete_generation(Generation.objects.get()).run
    status = api.get(started.json()["status_url"]).json()
    assert (status["state"], status["run_id"], status["job"]["cost_usd"], status["effort"]) == (
        "done",
        run.id,
        0,
        "low",
    )
    assert (status["dataset_version"], status["variants"][0]["prompt_version"]) == (1, 1)
    assert status["job"]["mean_latency_ms"] is not None
    assert (run.name, run.commit, run.experiment_url, run.simulated) == ("try", "abc", "https://example.com/1", True)
    assert get_pass_counts(run) == {"short": 3, "long": 0}
    assert list(run.items.order_by("id").values_list("key", flat=True)[:3]) == ["c0:short", "c0:long", "c1:short"]
    assert not PendingOutput.objects.exists()


def test_strategies_improve_pass_count_in_order(access):
    pass_counts = get_pass_counts(run_demo_generation(access, STRATEGIES, cases=build_notification_cases(40)).run)
    assert pass_counts["v0"] < 10 < pass_counts["v1"] < pass_counts["v2"] == 40


def test_chain_step_receives_replies_of_same_case_and_repeat(access):
    generation = run_demo_generation(access, STRATEGIES[2:], cases=build_notification_cases(8), repeats=3)
    calls = {(call.case_id, call.sample, call.step): call for call in generation.job.calls.all()}
    assert len(calls) == 8 * 3 * 4
    for (case, repeat, step), call in calls.items():
        if step == "revise":
            assert calls[case, repeat, "draft"].reply in call.request["user"]
            assert calls[case, repeat, "critique"].reply in call.request["user"]


def test_generation_varies_repeats_and_reads_cache_only_with_reuse(access):
    body = {"cases": build_notification_cases(1), "repeats": 6}
    first = run_demo_generation(access, STRATEGIES[:1], reuse=True, **body)
    assert len(set(first.run.outputs.values_list("text", flat=True))) > 1
    assert run_demo_generation(access, STRATEGIES[:1], **body).job.cached == 0
    assert run_demo_generation(access, STRATEGIES[:1], reuse=True, **body).job.cached == 6


def test_save_prompt_creates_version_only_for_new_content(api):
    def save_template(template):
        return api.post(API + "prompts/", {"name": "p", "steps": [{"template": template}]}).json()["number"]

    assert [save_template("one"), save_template("two"), save_template("one")] == [1, 2, 1]
    assert [p["steps"][0]["template"] for p in api.get(API + "prompts/?name=p").json()["results"]] == ["two", "one"]


@pytest.mark.parametrize(("source", "cause"), [("sys.exit(3)", "exited with 3"), ("print()", "the reply is empty")])
def test_failed_call_is_stored_as_failing_output(access, source, cause):
    cases = build_support_cases(
        2, assertions=[{"type": "not_contains", "value": "x"}, {"type": "judge", "value": "ok"}]
    )
    generation = start_demo_generation(access, [SHORT], cases=cases, model="exec", judge_model="exec")
    run = complete_generation(
        generation, build_script_command(f"if 'order 0' in prompt: {source}\nelse: print('yes')")
    ).run
    failed = run.outputs.get(key="c0")
    assert (failed.passed, failed.text, cause in failed.error) == (False, "", True)
    assert (run.totals["passed"], run.totals["total"], run.item_count, AssertionResult.objects.count()) == (1, 2, 1, 1)


def test_generation_stores_no_run_when_every_call_fails(access, api):
    generation = complete_generation(
        start_demo_generation(access, STRATEGIES[:1], cases=build_notification_cases(1), model="exec"),
        build_script_command("print('Hi')"),
    )
    assert api.get(f"{API}generations/{generation.id}/").json()["state"] == "failed"
    assert "not JSON" in api.get(f"{API}generations/{generation.id}/results/").json()["cells"][0]["error"]
    assert not access.project.runs.exists()


def test_assertion_is_unanswered_when_judge_replies_in_prose(access):
    cases = build_support_cases(1, assertions=[{"type": "judge", "value": "is kind"}])
    generation = complete_generation(
        start_demo_generation(access, [SHORT], cases=cases, model="exec", judge_model="exec"),
        build_script_command("print('Yes and no')"),
    )
    assert AssertionResult.objects.get().yes is None
    assert generation.variants.get().totals["unanswered"] == 1
    assert generation.run.totals["unchecked"] == 1


def test_assertion_job_starts_once_and_supports_cancel_and_resume(access, web):
    generation = start_demo_generation(access, [SHORT], cases=JUDGED_CASES)
    run_job_to_completion(generation.job)
    for _ in range(2):
        start_assertion_job(generation)
    control_url = f"/p/default/prompts/generations/{generation.id}/control/"
    web.post(control_url, {"action": "cancel"})
    assert (complete_generation(generation).state, generation.run, Job.objects.count()) == ("cancelled", None, 2)
    assert "3 judge assertions to answer" in web.get(control_url.removesuffix("control/")).text
    web.post(control_url, {"action": "resume"})
    assert (complete_generation(generation).state, AssertionResult.objects.count()) == ("done", 3)


def test_assertion_job_stops_when_budget_is_set_and_price_is_unknown(access, api, standin):
    generation = start_demo_generation(access, [SHORT], cases=JUDGED_CASES, judge_model="openai:unpriced")
    api.post(f"{API}jobs/{generation.job_id}/resume/", {"budget_usd": 1})
    assert (complete_generation(generation).state, standin.calls) == ("stopped", 0)
    assert "no price is known" in generation.assertion_job.reason
    api.post(f"{API}jobs/{generation.assertion_job_id}/resume/", {})
    assert (complete_generation(generation).state, AssertionResult.objects.count()) == ("done", 3)


def test_assertion_job_skips_erased_case(access, standin):
    generation = start_demo_generation(access, [SHORT], cases=JUDGED_CASES, judge_model="openai:judge")
    run_job_to_completion(generation.job)
    start_assertion_job(generation)
    erase_case(access, ErasureRequest(dataset_id=generation.dataset_version.dataset_id, case="c0", confirm="c0"))
    assert (complete_generation(generation).variants.get().totals["unanswered"], standin.calls) == (1, 2)


def test_job_does_not_read_its_own_cache_entries(access):
    identical_cases = build_support_cases(30, input="The same words.")
    assert run_demo_generation(access, [SHORT], cases=identical_cases, reuse=True, concurrency=1).job.cached == 0


def test_calls_of_both_jobs_are_redacted_and_deleted_with_run(access):
    run = run_demo_generation(access, [SHORT], cases=JUDGED_CASES).run
    scrub_runs(access.project, access.project.runs.all())
    assert list(Call.objects.values_list("request", "reply")) == [(None, "")] * 6
    delete_run(access, run, run.name)
    assert not Job.objects.exists()


def test_generation_keeps_outputs_when_pattern_times_out(access, web, monkeypatch):
    monkeypatch.setattr(assertions, "CHECK_TIMEOUT_SECONDS", 0.02)
    monkeypatch.setattr(patterns, "BATCH_BUDGET_SECONDS", 0.05)
    cases = build_support_cases(30, assertions=[{"type": "regex", "value": r"^(.|.)+\d$"}])
    generation = run_demo_generation(access, [LONG], cases=cases)
    assert (generation.run, generation.pending_outputs.filter(passed=None).exclude(text="").count()) == (None, 30)
    page_url = reverse("generation", args=["default", generation.id])
    assert "No run was stored:</b> regex" in web.get(page_url).text
    assert run_demo_generation(access, [LONG], cases=build_support_cases(30), reuse=True).job.cached == 30


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"variants": [{"id": "v", "prompt": "{{nmae}}"}]}, "unknown placeholder {{nmae}}"),
        ({"variants": [SHORT, SHORT]}, "used more than once"),
        ({"variants": [{"id": "v", "strategy": "../secrets"}]}, "the strategies are"),
        ({"model": "exec"}, "only from the local command line"),
        ({"judge_model": "exec"}, "only from the local command line"),
        ({"exec_cmd": "true"}, "unknown key"),
        ({"model": "gpt"}, "is not a model"),
        ({"split": "holdout"}, "no holdout cases"),
    ],
)
def test_generation_rejects_invalid_request_and_stores_nothing(api, change, cause):
    response = api.post(API + "generations/", REQUEST_BODY | change)
    assert (response.status_code, cause in response.content.decode()) == (400, True)
    assert not Job.objects.exists() and not Case.objects.exists()


@pytest.mark.parametrize("role", ["model", "judge_model"])
def test_generation_rejects_external_provider_when_dataset_is_restricted(api, project, standin, role):
    project.datasets.create(name="private", privacy=Privacy.RESTRICTED)
    response = api.post(
        API + "generations/",
        REQUEST_BODY | {"dataset": "private", "cases": JUDGED_CASES, role: "anthropic:claude-haiku-5-5"},
    )
    assert (response.status_code, Job.objects.count()) == (400, 0)


def test_estimate_counts_steps_repeats_and_judge_calls(api):
    cases = build_support_cases(5, assertions=[{"type": "judge", "value": "is kind"}])
    body = {"variants": STRATEGIES, "cases": cases, "repeats": 2}

    def get_estimate(model):
        return api.post(API + "generations/estimate/", body | {"model": model, "judge_model": model}).json()

    cost_estimate = get_estimate("anthropic:claude-sonnet-5-6")
    assert (cost_estimate["outputs"], cost_estimate["calls"]) == (30, 5 * 2 * (1 + 1 + 4 + 3))
    assert 90 * 200 * 10e-6 < cost_estimate["likely_usd"] < cost_estimate["at_most_usd"]
    assert (get_estimate("openai:local")["likely_usd"], get_estimate("demo")["likely_usd"]) == (None, 0)


def test_estimate_samples_large_dataset_and_generation_validates_all_cases(access, api, monkeypatch):
    cases = build_support_cases(20, assertions=JUDGED_CASES[0]["assertions"], brief={"topic": "refund"})
    cases[1]["brief"] = {"other": "fact"}
    start_demo_generation(access, [SHORT], cases=cases)
    monkeypatch.setattr("prompts.generation.plans.MAX_ESTIMATE_CASES", 5)
    body = {"model": "demo", "dataset": "support", "variants": [{"id": "v", "prompt": "{{topic}}"}]}
    cost_estimate = api.post(API + "generations/estimate/", body).json()
    assert (cost_estimate["outputs"], cost_estimate["calls"]) == (20, 40)
    assert "missing from 1 of the cases" in api.post(API + "generations/", body).text


def test_generation_defaults_to_dev_split_and_hides_holdout(access, member):
    cases = [*build_support_cases(2), {"id": "h", "input": "Secret", "split": "holdout"}]
    sent = run_demo_generation(access, [SHORT], cases=cases)
    assert run_demo_generation(access, [SHORT], dataset="support").run.item_count == 2
    again = run_demo_generation(access, [SHORT], dataset="support", split="all")

    def is_holdout_visible(requester, generation):
        return "Secret" in make_api_client(requester).get(f"{API}generations/{generation.id}/results/").content.decode()

    assert [
        is_holdout_visible(access, sent),
        is_holdout_visible(member("editor"), sent),
        is_holdout_visible(access, again),
    ] == [True, False, False]


def test_generation_supports_cancel_and_resume(access, api, web):
    generation = start_demo_generation(access)

    def post_action(action):
        web.post(f"/p/default/prompts/generations/{generation.id}/control/", {"action": action})
        return api.get(f"{API}generations/{generation.id}/").json()["state"]

    assert (post_action("cancel"), complete_generation(generation).run, Call.objects.count()) == ("cancelled", None, 0)
    assert post_action("resume") == "running"
    assert complete_generation(generation).run.item_count == 6


@pytest.mark.parametrize("model", ["anthropic:claude-sonnet-5-6", "openai:local"])
def test_generation_records_invalid_replies_and_retries_transient_errors(access, standin, model):
    faults = {"R0": "max_tokens", "R1": "refusal", "R2": "prose"}
    standin.answer = lambda request: {"title": "New platform", "body": "Open your ticket for R3, Platform 4."}
    standin.fault = lambda request: next(
        (fault for train, fault in faults.items() if train in request.user), "500" if request.attempt == 1 else None
    )
    generation = run_demo_generation(access, STRATEGIES[1:2], cases=build_notification_cases(4), model=model)
    outputs = list(generation.run.outputs.order_by("id"))
    assert [output.error.partition(":")[0] for output in outputs] == ["cut_off", "refused", "unreadable", ""]
    assert (outputs[3].passed, outputs[3].title, generation.run.simulated) == (True, "New platform", False)
    cost = generation.variants.get().totals["cost_usd"]
    assert cost is None if model.startswith("openai") else cost == pytest.approx(generation.job.spent_usd) != 0


def test_finalization_stores_run_once_after_worker_crash_and_name_conflict(access, make_run):
    generation = start_demo_generation(access, name="mine")
    make_run("mine")
    job = run_job_to_completion(generation.job)  # `on_commit` callbacks do not run inside a test's transaction
    Job.objects.update(ended_at=job.ended_at - timedelta(minutes=5))
    finish_overdue_generations()
    assert access.project.runs.filter(generation=generation).exists()
    finish_generation(generation.id)
    assert [run.item_count for run in access.project.runs.order_by("id")] == [5, 6]


def test_generation_fails_only_the_erased_case(access, api):
    generation = start_demo_generation(
        access, [SHORT], cases=build_support_cases(assertions=[{"type": "judge", "value": "is kind"}])
    )

    def erase_by_key(key):
        erase_case(access, ErasureRequest(dataset_id=generation.dataset_version.dataset_id, case=key, confirm=key))

    erase_by_key("c0")
    run = complete_generation(generation).run
    assert (run.item_count, "erased" in run.outputs.get(key="c0").error) == (2, True)
    erase_by_key("c1")
    cells = api.get(f"{API}generations/{generation.id}/results/").json()["cells"]
    assert [bool(cell["output"]) for cell in cells] == [False, False, True]
    assert "order 1" not in api.get(f"{API}runs/{run.id}/cell/?case=c1&system=short").text


def test_generation_discards_reply_when_case_was_erased_during_call(access):
    generation = start_demo_generation(access, [SHORT], cases=build_support_cases())
    handler = load_job_handler(generation.job)
    call_states = build_call_states(handler, list(generation.job.pendingcalls.order_by("id")))
    for call_state in call_states:
        call_state.attempt_count = 1
        call_state.record_response(types.ModelResponse("A private reply."), handler.parse_response)

    def erase_by_key(key):
        erase_case(access, ErasureRequest(dataset_id=generation.dataset_version.dataset_id, case=key, confirm=key))

    save_results(handler, call_states[:1], call_states[0].totals)
    erase_by_key("c0")
    erase_by_key("c1")
    save_results(handler, call_states[1:], call_states[1].totals)
    assert [bool(call.reply or call.request) for call in generation.job.calls.order_by("id")] == [0, 0, 1]
    assert dict(complete_generation(generation).run.items.values_list("key", "erased")) == {"c0": True, "c2": False}


def test_generation_stores_no_run_and_no_grade_when_a_check_times_out(access, api, monkeypatch):
    def search_with_timeout(pattern, *arguments):
        if pattern == "slow":
            raise TimeoutError
        return True

    monkeypatch.setattr(assertions, "search_pattern", search_with_timeout)
    cases = build_support_cases(assertions=[{"type": "regex", "value": "fast"}, {"type": "judge", "value": "is kind"}])
    cases[1] = cases[1] | {"assertions": [{"type": "regex", "value": "slow"}]}
    status_url = api.post(API + "generations/", REQUEST_BODY | {"cases": cases}).json()["status_url"]
    complete_generation(Generation.objects.get())
    status = api.get(status_url).json()
    assert (status["state"], status["run_id"], status["answering"]) == ("failed", None, None)
    assert "regex slow timed out" in status["grading_error"]
    assert set(PendingOutput.objects.filter(case__key="c1").values_list("passed", flat=True)) == {None}
    assert {cell["caseId"] for cell in api.get(status_url + "results/").json()["cells"]} == {"c0", "c2"}
