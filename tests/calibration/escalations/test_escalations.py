import json

import pytest

from labeling.models import Label
from tests.calibration.estimates.support import API, sample_scores, store_sampled_run
from tests.support.scored_dataset import ScoredDataset, add_noise, draw_true_scores


def post_escalation(api, run, target=0.9):
    return api.post(f"{API}/runs/{run.pk}/escalations/", {"target": target})


def test_escalation_automates_confident_items_and_queues_remainder(access, api, web):
    people = draw_true_scores(800)
    judges = {name: add_noise(people, 0.35, seed=seed) for seed, name in enumerate("abc", 1)}
    dataset = ScoredDataset({"ann": sample_scores(people, 450)}, judges)
    dataset.store_run(access, sample="random")
    estimates = api.get(f"{API}/runs/{dataset.run.pk}/estimates/").json()
    escalation = post_escalation(api, dataset.run, 0.95).json()
    url = f"{API}/escalations/{escalation['id']}/"
    assert 0.2 < escalation["chosen"]["coverage"] < 0.9 and escalation["chosen"]["at_least"] >= 0.95
    assert escalation["fitted_on"] + escalation["held_out"] == escalation["labelled"] == 450

    decisions = api.get(url + "decisions/?limit=1000").json()["results"]
    is_correct = [each["level"] == people[int(each["output_id"][1:])] for each in decisions if each["level"]]
    assert len(is_correct) == escalation["alone"] and sum(is_correct) >= 0.95 * len(is_correct)
    for by in ("judges", "people"):
        html = web.get(f"/p/default/runs/escalations/{escalation['id']}/?by={by}").text
        assert 'id="items"' in html
    assert ">100%</text>" in html and 'stroke="var(--good)"' in html, "the plot has ticks, and marks the chosen set"

    first, again = (api.post(url + "queue/").json()["queue_id"] for _ in range(2))
    queued = set(access.project.queues.get(pk=first).items.values_list("item", flat=True))
    assert first == again and queued == {each["item_id"] for each in decisions if each["decided_by"] == "people"}
    assert Label.objects.count() == 450
    assert api.get(f"{API}/runs/{dataset.run.pk}/estimates/").json() == estimates


def test_escalation_escalates_all_items_when_target_is_unproven(access, cli):
    store_sampled_run(access, labels=40)
    escalation = json.loads(cli("escalate", "--run", "run", "--target", 0.99, "--json").stdout)
    assert (escalation["chosen"], escalation["alone"], escalation["for_people"]) == (None, 0, 260)
    assert "/label/?queue=" in cli("escalate", "--run", "run", "--target", 0.99, "--queue").stdout


def test_escalation_counts_not_applicable_as_judge_error(access, api):
    judge = draw_true_scores(400)
    people = ["not_applicable" if n % 4 == 0 else score for n, score in enumerate(judge)]
    dataset = ScoredDataset({"ann": sample_scores(people, 200)}, {"judge": judge})
    dataset.store_run(access, sample="random")
    escalation = post_escalation(api, dataset.run).json()
    assert (escalation["chosen"], escalation["labelled"], escalation["for_people"]) == (None, 200, 200)


@pytest.mark.parametrize(
    ("labels", "judge", "sample", "message"),
    [
        (sample_scores(draw_true_scores(100), 10), draw_true_scores(100), "random", "at least 30 labels"),
        (sample_scores(draw_true_scores(100), 60), draw_true_scores(100), None, "unknown origin"),
        (sample_scores(["pass"] * 100, 60), draw_true_scores(100), "random", "same level"),
        (sample_scores(draw_true_scores(100), 60), ["pass"] * 100, "random", "same level"),
    ],
)
def test_escalation_rejects_insufficient_evidence(access, api, labels, judge, sample, message):
    dataset = ScoredDataset({"ann": labels}, {"judge": judge})
    dataset.store_run(access, sample=sample)
    response = post_escalation(api, dataset.run)
    assert response.status_code == 400 and message in response.json()["error"]["message"]
