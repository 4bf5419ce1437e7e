from itertools import permutations

import pytest

from evalcore.scales import BINARY, NOMINAL, ORDINAL
from judging.lifecycle import resume_judging, start_judging
from judging.models import JudgeRun
from judging.panels import aggregate_votes
from model_calls.jobs.execution import run_jobs_to_completion
from model_calls.models import Job, Lease
from tests.judging.support import count_states, finish_judge_run, get_output_number, make_judge, run_judging

MODELS = ["anthropic:a", "anthropic:b", "openai:c"]


@pytest.mark.parametrize(
    ("scores", "scale", "expected"),
    [
        ([1, 1, 0], BINARY, 1),
        ([0, 0, None], BINARY, 0),
        ([1, 0, None], BINARY, None),
        ([1, None, None], BINARY, None),
        ([1, 1, 0, 0], BINARY, None),
        ([0, 1, 2], NOMINAL, None),
        ([1, 4, 5], ORDINAL, 4),
        ([3, 4, None], ORDINAL, 3.5),
        ([5, 5, None, None], ORDINAL, None),
    ],
)
def test_aggregate_votes_ignores_member_order(scores, scale, expected):
    assert {aggregate_votes(order, scale) for order in permutations(scores)} == {expected}


def test_panel_version_ignores_member_order(project):
    assert make_judge(project, panel=MODELS) == make_judge(project, panel=MODELS[::-1])


def test_panel_stores_undecided_item_as_error_until_retried(standin, project, make_run):
    votes = {"a": ["pass", "pass", "fail"], "b": ["pass", "fail", "fail"], "c": ["fail", "oops", "oops"]}
    standin.answer = lambda request: request.build_verdict(votes[request.body["model"]][get_output_number(request)])
    panel, run = make_judge(project, panel=MODELS), make_run(outputs=3)
    progress = run_judging(panel, run)
    assert (progress.state, progress.total, progress.scored, progress.errors) == ("done", 3, 2, 1)
    assert dict(panel.judgments.values_list("item__key", "score")) == {"c0": 1, "c1": None, "c2": 0}
    assert [member.judgments.count() for member in panel.members.all()] == [3, 3, 3]

    votes["c"][1] = "pass"
    judge_run = JudgeRun.objects.get(pk=progress.id)
    resume_judging(judge_run, retry_errors=True)
    assert (finish_judge_run(judge_run).errors, panel.judgments.get(item__key="c1").score) == (0, 1)


def test_panel_reuses_member_judgments(standin, project, make_run):
    panel, run = make_judge(project, panel=MODELS), make_run(outputs=2)
    for member in panel.members.all():
        run_judging(member, run)
    assert (run_judging(panel, run).cached, panel.judgments.count(), standin.calls) == (2, 2, 6)


def test_panel_members_run_concurrently_within_shared_limit(transactional_db, standin, project, make_run):
    standin.latency = 0.05
    judge_run = start_judging(make_judge(project, panel=MODELS), make_run(outputs=30), concurrency=7)
    run_jobs_to_completion([job.pk for job in judge_run.jobs], None, lambda: None)
    assert (finish_judge_run(judge_run).scored, standin.calls) == (30, 90)
    assert sorted(job.concurrency for job in judge_run.jobs) == [2, 2, 3]
    assert 3 < standin.peak_in_flight <= 7


def test_panel_stores_active_calls_when_interrupted(transactional_db, standin, project, make_run):
    def raise_interrupt():
        if len({request.body["model"] for request in standin.requests}) == 3:
            raise KeyboardInterrupt

    standin.latency = 0.2
    judge_run = start_judging(make_judge(project, panel=MODELS), make_run(outputs=200), concurrency=3)
    with pytest.raises(KeyboardInterrupt):
        run_jobs_to_completion([job.pk for job in judge_run.jobs], None, raise_interrupt)
    assert count_states(call__isnull=False) == {"scored": standin.calls}
    assert (Lease.objects.count(), Job.objects.filter(state="running").count()) == (0, 3)
