"""A plan asks to settle skipped items when they are what keeps its interval wide."""

import pytest
from django.urls import reverse

from calibration.sampling_plans.services import PlanGoal, start_plan
from tests.calibration.evidence.test_selection import API, Scenario


@pytest.mark.parametrize(("margin", "expected_state"), [(0.24, "reached"), (0.1, "next_round")])
def test_plan_asks_to_settle_before_another_round(access, api, web, margin, expected_state):
    scenario = Scenario(access)
    plan = start_plan(access, scenario.run, PlanGoal(margin=margin, seed=1))
    queue, plan_url = plan.rounds.get(), f"{API}/plans/{plan.pk}/"
    scenario.label_queue(queue, "skip")
    assert api.get(plan_url).json()["state"] == "settle_skipped"
    assert f"/p/default/queues/{queue.pk}/skipped/" in web.get(reverse("plan", args=["default", plan.pk])).text

    skipped_url = f"{API}/queues/{queue.pk}/skipped/"
    for entry in api.get(skipped_url).json()["results"]:
        api.post(skipped_url, {"item_id": entry["item_id"], "criterion_id": entry["criterion_id"], "level": "fail"})
    assert api.get(plan_url).json()["state"] == expected_state
