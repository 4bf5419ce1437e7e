import json
from dataclasses import replace

import numpy as np
import pytest

from calibration.calibrated_judges.score_map_fit import fit_and_evaluate_map
from cases.models import JudgeScoreExposure
from evalcore.errors import InputError
from judging.models import Judgment
from tests.calibration.estimates.support import API, build_harsh_judge_dataset, sample_scores
from tests.labeling.support import make_queue
from tests.support.scored_dataset import BINARY, PAIRWISE, STARS, ScoredDataset, add_noise, draw_true_scores


@pytest.mark.django_db(transaction=True)
def test_score_map_is_adopted_without_changing_judgments(access, api, web, cli):
    dataset = build_harsh_judge_dataset()
    dataset.store_run(access)
    stored = list(Judgment.objects.order_by("pk").values_list("score"))
    score_map = api.post(f"{API}/score-maps/", {}).json()
    assert score_map["sentence"] == "Adopted for levels and expected scores."
    assert score_map["levels"]["after"]["value"] > score_map["levels"]["before"]["value"] + 0.2
    assert (
        score_map["tune_labels"] + score_map["audit_labels"] == 200
        and score_map["levels"]["after"]["n"] == score_map["audit_labels"]
    )
    max_errors = [
        max(abs(p["predicted"] - p["people"]) for p in score_map[name]) for name in ("mapped_points", "raw_points")
    ]
    assert max_errors[0] < max_errors[1] / 2
    items = json.loads(cli("map", "--id", score_map["id"], "--run", "run", "--json").stdout)["items"]
    assert {item["level"] for item in items if item["raw"] == 3} == {"5"}
    assert "Reliability" in web.get(f"/p/default/agreement/score-maps/{score_map['id']}/?run_id={dataset.run.pk}").text
    assert list(Judgment.objects.order_by("pk").values_list("score")) == stored


def test_score_map_keeps_raw_scores_when_not_adopted(access, cli):
    people = draw_true_scores(120, STARS)
    ScoredDataset({"ann": people}, {"exact": people}, STARS).store_run(access)
    assert "Not adopted" in cli("map", "--judge", "exact").stdout
    items = json.loads(cli("map", "--run", "run", "--json").stdout)["items"]
    assert [(int(item["level"]), item["expected"]) for item in items] == list(zip(people, people, strict=True))


def test_score_map_falls_back_to_best_panel_member(access, cli):
    people = draw_true_scores(150, STARS)
    judges = {"noise": draw_true_scores(150, STARS, 7), "exact": people, "more-noise": draw_true_scores(150, STARS, 8)}
    ScoredDataset({"ann": people}, judges, STARS).store_run(access)
    score_map = json.loads(cli("map", "--run", "run", "--json").stdout)
    assert "Not adopted" in score_map["sentence"] and "exact v1 for levels" in score_map["sentence"]
    assert score_map["levels"]["before"]["value"] == 1
    assert [(int(item["level"]), item["expected"]) for item in score_map["items"]] == [(n, n) for n in people]


def test_score_map_fit_ignores_audit_labels():
    evidence = build_harsh_judge_dataset().load_evidence()
    audit = evidence.items.audit[evidence.labels.item]
    flipped = replace(evidence.labels, score=np.where(audit, 6 - evidence.labels.score, evidence.labels.score))
    (first, _), (second, report) = (
        fit_and_evaluate_map(evidence),
        fit_and_evaluate_map(replace(evidence, labels=flipped)),
    )
    assert first == second
    assert not report.levels.adopted


@pytest.mark.parametrize(
    ("levels", "scale"), [(BINARY, None), (PAIRWISE, None), (STARS[::-1], None), (["x", "y", "z"], "nominal")]
)
def test_score_map_fits_panel_on_every_scale(levels, scale):
    people = draw_true_scores(300, levels)
    judges = {f"fair-{n}": add_noise(people, 0.35, levels, 20 + n) for n in range(5)}
    judges |= {f"noise-{n}": draw_true_scores(300, levels, 7 + n) for n in range(6)}
    _, report = fit_and_evaluate_map(ScoredDataset({"ann": people}, judges, levels, scale).load_evidence())
    assert report.levels.adopted and report.levels.after.value > 0.75
    assert (report.expected is None) == (scale == "nominal")


@pytest.mark.parametrize(
    ("labels", "message"), [(sample_scores(draw_true_scores(100), 15), "Label more"), (["pass"] * 100, "same level")]
)
def test_score_map_fit_rejects_few_or_constant_labels(labels, message):
    with pytest.raises(InputError, match=message):
        fit_and_evaluate_map(ScoredDataset({"ann": labels}, {"judge": draw_true_scores(100)}).load_evidence())


def test_score_map_is_not_adopted_when_judge_is_constant():
    _, report = fit_and_evaluate_map(
        ScoredDataset({"ann": draw_true_scores(100)}, {"judge": ["pass"] * 100}).load_evidence()
    )
    assert not report.levels.adopted


def test_score_map_error_lists_judges_when_name_is_unknown(access, api):
    build_harsh_judge_dataset(20).store_run(access)
    assert "these have: harsh" in api.post(f"{API}/score-maps/", {"judges": ["mild"]}).json()["error"]["message"]


def test_mapped_scores_are_hidden_when_viewer_must_label_item(access, api):
    dataset = build_harsh_judge_dataset(90)
    dataset.store_run(access)
    make_queue(access, dataset.run, "quality", size=10)
    score_map = api.post(f"{API}/score-maps/", {}).json()
    items = api.get(f"{API}/score-maps/{score_map['id']}/runs/{dataset.run.pk}/").json()["results"]
    assert [(item["level"], item["raw"], item["expected"]) for item in items if item["hidden"]] == [(None,) * 3] * 10
    assert JudgeScoreExposure.objects.count() == 80
