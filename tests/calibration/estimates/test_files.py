import csv
import json

import numpy as np
import pytest

from calibration.estimates.estimators import estimate_corrected_means
from calibration.evidence.file_loader import read_evidence
from testkit.simulations import calibrated_judges, label_worth
from testkit.simulations.calibrated_judges import measure_borrowed_coverage, measure_map_gain, simulate_escalation
from testkit.simulations.labelled_sets import load_tasks
from tests.calibration.estimates.support import add_leniency, contains_value, draw_pass_fail, sample_scores
from tests.support.files import build_text_file
from tests.support.scored_dataset import PAIRWISE, STARS, ScoredDataset, add_noise, draw_true_scores


@pytest.fixture
def run(file_cli, tmp_path):
    return lambda dataset, *arguments: file_cli("estimate", *dataset.write_file_arguments(tmp_path), *arguments)


@pytest.fixture
def estimated(run):
    def estimate_dataset(dataset):
        result = run(dataset, "--sample", "random", "--json")
        assert result.exit_code == 0, result.stderr
        assert "NaN" not in result.stdout
        return json.loads(result.stdout)["criteria"][0]

    return estimate_dataset


def test_estimate_corrects_lenient_judge(estimated, run):
    people = draw_pass_fail(1000, 0.6)
    dataset = ScoredDataset(
        {"ann": sample_scores(people, 100)}, {"kind": add_leniency(people, 0.3), "kinder": add_leniency(people, 0.4, 1)}
    )
    result = estimated(dataset)
    assert contains_value(result["corrected"], 0.6) and contains_value(result["labels_only"], 0.6)
    assert not any(contains_value(judge["raw"], 0.6) for judge in result["judges"])
    assert result["corrected"]["n"] == 100 and result["worth"] > 150
    assert f"100 labels did the work of {result['worth']}." in run(dataset, "--sample", "random").stdout


def test_estimate_rejects_undeclared_sample_unless_census(run):
    people = draw_pass_fail(100, 0.6)
    refused = run(ScoredDataset({"ann": sample_scores(people, 99)}, {"judge": people}))
    assert refused.exit_code == 2
    assert "unknown origin" in refused.stderr and "--sample random" in refused.stderr
    census = json.loads(run(ScoredDataset({"ann": people}, {"judge": add_leniency(people, 0.5)}), "--json").stdout)[
        "criteria"
    ][0]
    assert census["corrected"] == census["labels_only"]
    assert census["corrected"]["value"] == pytest.approx(0.6)


def test_estimate_keeps_judge_errors_in_population(estimated):
    people = draw_pass_fail(400, 0.5)
    result = estimated(
        ScoredDataset({"ann": sample_scores(people, 60)}, {"judge": [s if s == "pass" else "" for s in people]})
    )
    (judge,) = result["judges"]
    assert (judge["raw"]["value"], judge["errors"], judge["lowest"], judge["highest"]) == (1, 200, 0.5, 1)
    assert result["corrected"]["value"] == pytest.approx(0.5, abs=0.02)


def test_estimate_ignores_judge_run_only_on_labelled_items(estimated):
    labels = sample_scores(draw_pass_fail(500, 0.5), 60)
    result = estimated(ScoredDataset({"ann": labels}, {"choosy": labels}))
    assert result["corrected"] == result["labels_only"]
    assert "choosy" in result["notes"][0]


@pytest.mark.parametrize("levels", [STARS, STARS[::-1], [0, 10, 100, 1000]])
def test_estimate_is_mean_level_when_ordinal(estimated, levels):
    people = draw_true_scores(600, levels)
    result = estimated(
        ScoredDataset({"ann": sample_scores(people, 80)}, {"judge": add_noise(people, 0.2, levels)}, levels)
    )
    assert contains_value(result["corrected"], np.mean(people))
    assert min(levels) <= result["corrected"]["low"] < result["corrected"]["high"] <= max(levels)


def test_estimate_is_win_rate_when_pairwise(estimated):
    people = ["a"] * 60 + ["tie"] * 20 + ["b"] * 20
    assert estimated(ScoredDataset({"ann": people}, {"judge": people}, PAIRWISE))["corrected"][
        "value"
    ] == pytest.approx(0.7)


def test_estimate_has_share_per_level_when_nominal(estimated):
    levels = ["billing", "bug", "praise", "unused"]
    people = draw_true_scores(600, levels[:3])
    result = estimated(
        ScoredDataset({"ann": sample_scores(people, 90)}, {"judge": add_noise(people, 0.2, levels)}, levels, "nominal")
    )
    assert result["corrected"]["value"] is None
    assert sum(level["corrected"]["value"] for level in result["levels"]) == pytest.approx(1)
    assert all(contains_value(each["corrected"], people.count(each["level"]) / 600) for each in result["levels"])
    assert result["levels"][3]["corrected"]["high"] > 0.02


def test_estimate_is_undefined_or_wide_when_labels_are_few(estimated):
    people = draw_pass_fail(200, 0.7)
    two = estimated(ScoredDataset({"ann": sample_scores(people, 2)}, {"judge": people}))
    assert two["corrected"]["value"] is None and "too few labels" in two["corrected"]["reason"]
    five = estimated(ScoredDataset({"ann": sample_scores(["pass"] * 200, 5)}, {"judge": ["pass"] * 200}))
    assert five["corrected"]["low"] < 0.65
    for judge in (["pass"] * 200, [""] * 200):
        result = estimated(ScoredDataset({"ann": sample_scores(people, 40)}, {"judge": judge}))
        assert result["corrected"]["value"] == pytest.approx(result["labels_only"]["value"])


def test_estimate_accepts_census_with_inapplicable_or_nonblind_labels(run):
    dataset = ScoredDataset({"ann": ["pass"] * 60 + ["fail"] * 20 + ["not_applicable"] * 20}, {"judge": ["fail"] * 100})
    result = json.loads(run(dataset, "--json").stdout)["criteria"][0]
    assert (result["corrected"]["value"], result["corrected"]["n"]) == (pytest.approx(0.75), 80)
    assert (result["not_applicable"], result["worth"]) == (20, None)
    for n, row in enumerate(dataset.labels):
        row["blind"] = n >= 10
    assert contains_value(json.loads(run(dataset, "--json").stdout)["criteria"][0]["corrected"], 0.75)


def test_estimate_excludes_judge_scores_of_inapplicable_items(estimated):
    people = draw_pass_fail(1200, 0.9) + ["not_applicable"] * 800
    judge = [score if score == "pass" else "fail" for score in people]
    result = estimated(ScoredDataset({"ann": sample_scores(people, 200)}, {"judge": judge}))
    assert result["corrected"]["value"] == pytest.approx(0.9, abs=0.05) and contains_value(result["corrected"], 0.9)
    assert result["labels"] + result["not_applicable"] == 200


def test_estimate_excludes_nonblind_labels(estimated):
    dataset = ScoredDataset({"ann": sample_scores(draw_pass_fail(200, 0.7), 50)}, {"judge": draw_pass_fail(200, 0.7)})
    for n, row in enumerate(dataset.labels):
        row["blind"] = n >= 10
    result = estimated(dataset)
    assert (result["labels"], result["unused_labels"]) == (40, 10)


@pytest.mark.parametrize("arguments", [[], ["--baseline", "x"], ["--run", "x", "--sample", "random"]])
def test_estimate_command_rejects_invalid_option_combinations(file_cli, arguments):
    assert file_cli("estimate", *arguments).exit_code == 2


def test_simulations_skip_unscored_judges_and_unlabelled_criteria(tmp_path, monkeypatch, capsys):
    people = draw_true_scores(200)
    dataset = ScoredDataset({"ann": people}, {"dead": [""] * 200, "live": add_noise(people, 0.2)})
    dataset.rubric["criteria"].append(dataset.rubric["criteria"][0] | {"id": "unlabelled"})
    dataset.judgments += [row | {"criterion": "unlabelled"} for row in dataset.judgments]
    (tmp_path / "rubric.yaml").write_text(json.dumps(dataset.rubric))
    for name, rows in (("human.csv", dataset.labels), ("judges.csv", dataset.judgments)):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    monkeypatch.setattr(calibrated_judges, "MAP_DRAWS", 1)
    (task,) = load_tasks(tmp_path)
    assert label_worth.summarize_methods(task, 50, 2)
    assert measure_map_gain(task, 50) is not None
    simulate_escalation(task, 2)
    stdout = capsys.readouterr().out
    assert "unlabelled: left out" in stdout and f"{tmp_path.name} good: " in stdout


def test_estimators_meet_targets_on_nq301(reference):
    directory = reference / "data" / "nq301"
    (task,), rng = load_tasks(directory), np.random.default_rng(0)
    errors = [estimate_corrected_means(task.simulate_plan(rng, 100))[0].value - task.truth.mean() for _ in range(150)]
    assert task.truth.var() * (1 / 100 - 1 / 1490) / np.mean(np.square(errors)) > 1.8
    assert measure_borrowed_coverage(task, directory)[0] >= 11
    share, guarantee_rate = simulate_escalation(task, 60)
    assert share > 0.2 and guarantee_rate >= 0.9


def test_mapped_panel_outperforms_raw_judge_on_hanna(reference):
    assert measure_map_gain(load_tasks(reference / "data" / "hanna", "complexity")[0], 100) > 0.15


def test_file_evidence_excludes_failed_generations():
    sheet = build_text_file("output_id,output,error,human\na,x,,1\nb,y,,2\nc,,timed out,1\n")
    for files in (read_evidence(None, sheet, None), read_evidence(None, sheet, None, sheet)):
        assert list(files.evidence[0].items.key) == ["a", "b"]
        assert "failed to generate: 1" in files.scores.notices[-1]


def test_file_evidence_distinguishes_not_applicable_from_judge_error():
    sheet = build_text_file("id,human,judge\na,1,1\nb,2,N/A\nc,2,\n")
    [judge] = read_evidence(None, sheet, None).evidence[0].judges
    assert (list(judge.scored), list(judge.failed)) == ([True, False, False], [False, False, True])
