"""What judging sends to a provider and stores, including restricted and erased text."""

import json

import pytest

from cases.models import Dataset, Item, Privacy
from evalcore.errors import InputError
from judging.erasure import erase_from_version
from judging.lifecycle import start_judging
from judging.models import Judgment
from labeling.models import Label, Rater
from model_calls.jobs.execution import run_job_to_completion
from model_calls.jobs.handler import load_job_handler
from model_calls.jobs.pending_calls import build_call_states
from model_calls.jobs.results import save_results
from model_calls.jobs.selectors import describe_call
from model_calls.models import Call, Job
from model_calls.providers.types import CallError, CallErrorCode
from tests.judging.support import (
    BETTER,
    CLEAR,
    CORRECT,
    SONNET,
    count_states,
    finish_judge_run,
    make_judge,
    run_judging,
)

MARKER = "zz-marker-zz"


def test_request_contains_only_allow_listed_fields(standin, project, make_run):
    row = {"case_id": MARKER, "input": "Why?", "reference": "Because.", "output": "So.", "system": MARKER}
    run = make_run(MARKER, [row | {"category": MARKER}], branch=MARKER)
    version = make_judge(project, name=MARKER)
    rater, criterion = Rater.objects.create(project=project, name=MARKER), version.rubric_version.criteria[0]
    Label.objects.create(
        item=run.items.get(), criterion=criterion, rater=rater, state="scored", score=0, note=MARKER, blind=True
    )
    run_judging(version, run)
    run_judging(make_judge(project, use_reference=False), run)
    assert MARKER not in json.dumps([request.body for request in standin.requests])
    assert standin.requests[0].sections == {"input": "Why?", "reference": "Because.", "output": "So."}
    assert "reference" not in standin.requests[1].sections


@pytest.mark.parametrize("model", [SONNET, "openai:local"])
def test_stored_request_equals_sent_request(standin, project, make_run, model):
    standin.fault = lambda request: "max_tokens" if request.attempt == 1 else None
    run_judging(make_judge(project, [CORRECT, CLEAR], model=model, effort="low"), make_run(outputs=1))
    detail = describe_call(Call.objects.get())
    assert json.dumps(detail.request) == json.dumps(standin.requests[-1].body)
    assert json.loads(detail.reply) == standin.requests[-1].build_verdict()


def test_request_has_cacheable_rubric_prefix_and_strict_schema(standin, project, make_run):
    run_judging(make_judge(project, [CORRECT, CLEAR]), make_run(outputs=2))
    first, second = standin.requests
    assert first.body["system"] == second.body["system"]
    assert first.body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert "Is it clear?" in first.system
    assert first.schema["properties"]["clear"] == {
        "type": "object",
        "properties": {"reason": {"type": "string"}, "level": {"type": "string", "enum": list("12345")}},
        "required": ["reason", "level"],
        "additionalProperties": False,
    }


def test_judging_scores_pairs_in_both_orders_and_stores_canonical_score(standin, project, make_run):
    run = make_run(outputs=[{"case_id": "c", "input": "Q", "output_a": "poor", "output_b": "good"}])
    standin.answer = lambda request: request.build_verdict("a" if request.sections["output_a"] == "good" else "b")
    progress = run_judging(make_judge(project, [BETTER, CORRECT]), run)
    assert progress.total == 2
    assert sorted(Judgment.objects.values_list("order", "score")) == [("ab", 0), ("ba", 0)]


def test_start_judging_rejects_pairwise_rubric_for_single_outputs(project, make_run):
    with pytest.raises(InputError, match="only pairwise"):
        start_judging(make_judge(project, [BETTER]), make_run())


def test_judging_scores_empty_output_but_not_erased_output(standin, project, make_run):
    run = make_run(outputs=[{"case_id": key, "input": "Q", "output": ""} for key in ("empty", "erased")])
    judge_run = start_judging(make_judge(project), run)
    Item.objects.filter(key="erased").update(erased=True)
    finish_judge_run(judge_run)
    assert (count_states(), standin.calls) == ({"scored": 1, "erased": 1}, 1)


def test_judging_sends_no_restricted_text_to_external_provider(standin, project, make_run, monkeypatch):
    run = make_run()
    queued = start_judging(make_judge(project), run)
    Dataset.objects.update(privacy=Privacy.RESTRICTED)
    assert "restricted" in finish_judge_run(queued).reason
    for model in (SONNET, "openai:local"):
        with pytest.raises(InputError, match="restricted"):
            start_judging(make_judge(project, model=model), run)
    assert (run_judging(make_judge(project, model="demo"), run).scored, standin.calls) == (5, 0)
    monkeypatch.setenv("EVALSITE_OPENAI_IS_LOCAL", "1")
    assert run_judging(make_judge(project, model="openai:local"), run).scored == 5


def build_example(run):
    case = run.items.first().case
    return {"criterion": "correct", "level": "fail", "output": MARKER, "source_case": case.pk}


def test_start_judging_rejects_example_from_restricted_case(project, make_run):
    version = make_judge(project, examples=[build_example(make_run("secret", dataset="secret"))])
    Dataset.objects.update(privacy=Privacy.RESTRICTED)
    with pytest.raises(InputError, match="restricted"):
        start_judging(version, make_run(dataset="open"))


def test_erase_from_version_removes_example_from_prompt_and_requests(standin, project, make_run):
    run = make_run()
    version = make_judge(project, examples=[build_example(run)])
    run_judging(version, run)
    assert MARKER in standin.requests[0].system
    erase_from_version(version, [], "")
    tables = (type(version), Job, Call)
    assert MARKER not in str([list(table.objects.values()) for table in tables])
    assert count_states() == {"scored": 5}


def test_judging_stores_no_text_when_item_is_erased_during_call(standin, project, make_run):
    standin.latency, standin.answer = 0.3, lambda request: {"correct": {"reason": MARKER, "level": "pass"}}
    judge_run = start_judging(make_judge(project), make_run(outputs=1))
    run_job_to_completion(judge_run.job, should_stop=lambda: Item.objects.update(erased=True) < 0)
    assert Judgment.objects.values_list("score", "reason").get() == (1, "")
    assert Call.objects.values_list("request", "reply", "digest").get() == (None, "", "")


def test_judging_stops_and_stores_no_example_when_version_is_erased_during_call(standin, project, make_run):
    run = make_run()
    version = make_judge(project, examples=[build_example(run)])
    handler = load_job_handler(start_judging(version, run).job)
    first, second = handler.job.pendingcalls.all()[:2]
    (active_call,) = build_call_states(handler, [first])
    erase_from_version(version, [], "")
    assert build_call_states(handler, [second])[0].error.code == "erased"

    active_call.attempt_count, active_call.error = 1, CallError(CallErrorCode.ERASED, "")
    handler.job.refresh_from_db()
    save_results(handler, [active_call], active_call.totals)
    assert MARKER in active_call.request.system
    assert MARKER not in str(Call.objects.values().get())
