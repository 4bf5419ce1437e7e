import json

import pytest

from cases.models import Case, Split
from labeling.models import DrawItem
from tests.calibration.estimates.support import API, contains_value, label_queue, store_sampled_run
from tests.support.members import make_api_client


def post_plan(api, run, **goal):
    return api.post(f"{API}/runs/{run.pk}/plans/", {"seed": 1, **goal})


def test_plan_spends_budget_in_rounds_and_replaces_skips(access, api, web):
    run, people = store_sampled_run(access, labels=0)
    plan = post_plan(api, run, labels=55).json()
    url = f"{API}/plans/{plan['id']}/"
    assert (plan["state"], plan["rounds"][0]["drawn"], plan["estimate"]) == ("labelling", 40, None)
    assert {stratum for (stratum,) in DrawItem.objects.values_list("stratum")} == {"low", "middle", "high"}
    assert api.post(url + "rounds/").status_code == 409

    label_queue(access, plan["rounds"][0]["queue_id"], people, skip=2)
    plan = api.get(url).json()
    assert [item["reason"] for item in plan["rounds"][0]["skipped"]] == ["Cannot tell"] * 2
    assert (plan["state"], plan["next_round"], plan["estimate"]["labels"]) == ("next_round", 17, 38)
    assert "Cannot tell" in web.get(f"/p/default/runs/plans/{plan['id']}/").text

    label_queue(access, api.post(url + "rounds/").json()["rounds"][1]["queue_id"], people)
    plan = api.get(url).json()
    assert (plan["state"], plan["estimate"]["labels"]) == ("spent", 55)
    assert contains_value(plan["estimate"]["corrected"], 0.6)
    assert DrawItem.objects.values("item").distinct().count() == 57
    assert api.post(url + "rounds/").status_code == 409


def test_plan_redacts_skipped_holdout_item(access, api, web):
    run, people = store_sampled_run(access, size=30, labels=0)
    plan = post_plan(api, run, labels=5).json()
    label_queue(access, plan["rounds"][0]["queue_id"], people, skip=1)
    Case.objects.update(split=Split.HOLDOUT)
    (skipped,) = api.get(f"{API}/plans/{plan['id']}/").json()["rounds"][0]["skipped"]
    assert (skipped["output_id"], skipped["reason"]) == (None, None)
    assert "A holdout case" in web.get(f"/p/default/runs/plans/{plan['id']}/").text


def test_plan_draws_rounds_until_margin_is_reached(access, api):
    run, people = store_sampled_run(access, labels=40)
    plan = post_plan(api, run, margin=0.09).json()
    while plan["state"] == "labelling":
        label_queue(access, plan["rounds"][-1]["queue_id"], people)
        plan = api.get(f"{API}/plans/{plan['id']}/").json()
        if plan["state"] == "next_round":
            plan = api.post(f"{API}/plans/{plan['id']}/rounds/").json()
    interval = plan["estimate"]["corrected"]
    assert plan["advice"] == "Stop: the estimate is within ±9 points."
    assert max(interval["high"] - interval["value"], interval["value"] - interval["low"]) <= 0.09
    assert 40 < interval["n"] < 120


@pytest.mark.parametrize(("margin", "state"), [(0.2, "reached"), (0.02, "out_of_reach")])
def test_plan_draws_no_round_when_margin_is_reached_or_unreachable(access, api, margin, state):
    plan = post_plan(api, store_sampled_run(access)[0], margin=margin).json()
    assert (plan["state"], plan["rounds"]) == (state, [])


def test_plan_round_ends_when_queue_is_closed(access, api):
    plan = post_plan(api, store_sampled_run(access, labels=0)[0], labels=100).json()
    access.project.queues.update(closed=True)
    assert api.get(f"{API}/plans/{plan['id']}/").json()["state"] == "next_round"


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({}, "one of margin and labels"),
        ({"margin": 3}, "0.03"),
        ({"labels": 5, "criterion": "tone"}, "choose one of good"),
    ],
)
def test_plan_stores_nothing_when_goal_is_invalid(access, api, goal, message):
    response = post_plan(api, store_sampled_run(access, size=20, labels=0)[0], **goal)
    assert response.status_code == 400 and message in response.json()["error"]["message"]
    assert not access.project.samplingplans.exists() and not access.project.draws.exists()


def test_plan_requires_judge_and_editor_role(access, api, make_run, member):
    assert "no judge has scored" in post_plan(api, make_run("bare"), labels=5).json()["error"]["message"]
    assert (
        post_plan(
            make_api_client(member("viewer")), store_sampled_run(access, size=20, labels=0)[0], labels=5
        ).status_code
        == 403
    )


@pytest.mark.django_db(transaction=True)
def test_plan_form_converts_points_and_matches_command(access, web, cli):
    run, _ = store_sampled_run(access, labels=0)
    criterion = access.project.criteria.get()
    web.post(f"/p/default/runs/{run.pk}/plans/", {"criterion_id": criterion.pk, "margin": "8"})
    assert json.loads(cli("plan", "--run", "run", "--json").stdout)["margin"] == pytest.approx(0.08)
    assert cli("plan", "--run", "run", "--next").exit_code == 2
    assert "0 of 12 labelled" in cli("plan", "--run", "run", "--labels", 12).stdout
