import csv
import json
import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from tests.support.scored_dataset import STARS, ScoredDataset, add_noise, draw_true_scores


def test_text_report_shows_verdict_and_sorts_disagreements_by_distance(file_cli, tmp_path):
    human_labels = [1, 1, *draw_true_scores(100, STARS)]
    dataset = ScoredDataset({"rater-1": human_labels}, {"strict\x1b[2J": [2, 5, *human_labels[2:]]}, STARS)
    dataset.judgments[1]["reason"], dataset.labels[1]["note"] = "Lovely.", "Off topic."
    result = file_cli("agreement", *dataset.write_file_arguments(tmp_path))
    assert result.exit_code == 0 and "good: trusted." in result.stdout and "\x1b" not in result.stdout
    assert result.stdout.index("o1: people 1, judge 5. Lovely. | rater-1: Off topic.") < result.stdout.index("o0:")


def test_text_report_includes_confusion_matrix(file_cli, tmp_path):
    dataset = ScoredDataset({"r": ["fail"] * 3 + ["pass"] * 4}, {"j": ["fail"] + ["pass"] * 6})
    rows = [line.split() for line in file_cli("agreement", *dataset.write_file_arguments(tmp_path)).stdout.splitlines()]
    assert ["fail", "1", "2"] in rows and ["pass", "0", "4"] in rows


@pytest.mark.process
def test_command_writes_reports_without_creating_data_directory(tmp_path):
    dataset = ScoredDataset(
        {"r": draw_true_scores(100)},
        {"<i>good</i>": draw_true_scores(100), "poor": add_noise(draw_true_scores(100), 0.9)},
    )
    html, markdown, home = tmp_path / "report.html", tmp_path / "report.md", tmp_path / "home"
    command = [Path(sys.executable).with_name("evalsite"), "agreement", *dataset.write_file_arguments(tmp_path)]
    subprocess.run(
        [*command, "--html-report", html, "--markdown-report", markdown],
        env=os.environ | {"EVALSITE_HOME": str(home), "DJANGO_SETTINGS_MODULE": "someone.elses"},
        check=True,
    )
    digest = sha256((tmp_path / "labels.json").read_bytes()).hexdigest()[:16]
    for content in (html.read_text("utf-8"), markdown.read_text("utf-8")):
        assert all(part in content for part in ("good: trusted.", "good: not trusted.", "Behind &lt;i", digest))
        assert "<i>" not in content
    assert not home.exists()


def test_command_exits_0_and_emits_no_nan_when_judges_are_poor(file_cli, tmp_path):
    dataset = ScoredDataset(
        {"r": draw_true_scores(100)},
        {"poor": add_noise(draw_true_scores(100), 0.9), "broken": [""] * 100, "easy": ["pass"] * 100},
    )
    result = file_cli("agreement", *dataset.write_file_arguments(tmp_path), "--json")
    judges = json.loads(result.stdout, parse_constant=pytest.fail)["criteria"][0]["judges"]
    assert result.exit_code == 0
    assert {judge["judge"]: judge["verdict"] for judge in judges} == {
        "poor": "not_trusted",
        "easy": "not_trusted",
        "broken": "not_enough_evidence",
    }
    figures = [
        figure for judge in judges for figure in judge.values() if isinstance(figure, dict) and "value" in figure
    ]
    assert all(figure["reason"] if figure["value"] is None else figure["low"] < figure["high"] for figure in figures)


def test_command_exits_2_and_names_location_when_input_is_invalid(file_cli, tmp_path):
    dataset = ScoredDataset({"r": draw_true_scores(5)}, {"j": draw_true_scores(5)})
    assert file_cli("agreement", *dataset.write_file_arguments(tmp_path), "--min-kappa", "nan").exit_code == 2
    dataset.labels[3]["output_id"] = "stranger"
    result = file_cli("agreement", *dataset.write_file_arguments(tmp_path))
    assert result.exit_code == 2 and "labels.json" in result.stderr and "no output 'stranger'" in result.stderr


def run_agreement_command(file_cli, directory):
    outputs = directory / ("items.csv" if directory.name == "hanna" else "outputs.jsonl")
    files = [
        "--rubric",
        directory / "rubric.yaml",
        "--labels",
        directory / "human.csv",
        "--judgments",
        directory / "judges.csv",
    ]
    return json.loads(file_cli("agreement", *files, "--outputs", outputs, "--json").stdout)["criteria"]


def assert_matches_expected(actual, expected):
    if isinstance(expected, dict):
        for key in expected:
            assert_matches_expected(actual[key], expected[key])
    else:
        assert (actual["value"] if isinstance(actual, dict) else actual) == pytest.approx(expected, abs=5.001e-5)


@pytest.mark.parametrize("name", ["nq301", "pandalm", "llm-rubric-real", "hanna"])
def test_command_matches_expected_statistics_on_public_data(file_cli, reference, name):
    directory = reference / "data" / name
    actual = {
        criterion["criterion"]: {
            "judges": {judge["judge"]: judge for judge in criterion["judges"]},
            "raters_alpha": criterion["raters"]["krippendorff_alpha"],
            "rater_pairs": {",".join(pair["raters"]): pair["cohen_kappa"] for pair in criterion["raters"]["pairs"]},
        }
        for criterion in run_agreement_command(file_cli, directory)
    }
    assert_matches_expected(actual, json.loads((directory / "expected.json").read_text()))


def test_positional_agreement_matches_published_llmbar_values(file_cli, reference):
    directory = reference / "data" / "llmbar"
    actual = {
        (part["system"], judge["judge"]): 100 * part["positional_agreement"]["value"]
        for judge in run_agreement_command(file_cli, directory)[0]["judges"]
        for part in judge["probes"]["position"]["by_system"]
    }
    published = csv.DictReader((directory / "published.csv").read_text().splitlines())
    assert actual == pytest.approx(
        {(row["subset"], row["judge"]): float(row["positional_agreement"]) for row in published}, abs=5.001e-5
    )
