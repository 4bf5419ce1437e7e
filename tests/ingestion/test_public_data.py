"""The commands of docs/public-data.md, on NQ301 converted back to its published layout."""

import csv
import json

import pytest

RATERS = ["annotator1", "annotator2", "annotator3"]
SCORE_NAMES = {"pass": "Yes", "fail": "No"}


@pytest.fixture
def published_files(reference, tmp_path):
    data_directory = reference / "data" / "nq301"
    outputs = [json.loads(line) for line in (data_directory / "outputs.jsonl").read_text("utf-8").splitlines()]
    scores = {
        (row["output_id"], row.get("rater") or row.get("judge") or "final"): SCORE_NAMES.get(row["score"], "")
        for name in ("human", "judges", "adjudicated")
        for row in csv.DictReader((data_directory / f"{name}.csv").read_text("utf-8").splitlines())
    }

    def write_tsv(name, headers, sources):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter="\t", quoting=csv.QUOTE_NONE, quotechar=None)
            writer.writerow(["id", "Question", "Model answer", "Acceptable?", *headers])
            for row in outputs:
                cells = [scores.get((row["output_id"], source), "") for source in sources]
                writer.writerow([row["case_id"][1:], row["input"], row["output"], *cells])
        return tmp_path / name

    return write_tsv("human.tsv", RATERS, ["final", *RATERS]), write_tsv("gpt-4.tsv", ["gpt-4"], ["gpt-4", "reason"])


def get_gpt4_kappa(report):
    [judge] = report["criteria"][0]["judges"]
    return judge["judge"], judge["items"], round(judge["cohen_kappa"]["value"], 4)


JUDGE_COLUMNS = ["--column", "Acceptable?=model::gpt-4", "--column", "gpt-4=reason"]


def test_agreement_command_reproduces_nq301_kappa(file_cli, published_files):
    result = file_cli(
        "agreement", "--labels", published_files[0], "--judgments", published_files[1], *JUDGE_COLUMNS, "--json"
    )
    assert get_gpt4_kappa(json.loads(result.stdout)) == ("gpt-4", 1487, 0.6951)


def test_project_report_reproduces_nq301_kappa(cli, published_files):
    people = cli("import", "all", published_files[0], "--run", "nq301", "--column", "Acceptable?=final")
    assert people.stdout == "Stored 1,490 outputs, 3,196 labels, 1,490 rulings.\n"
    assert cli("import", "judgments", published_files[1], "--run", "nq301", *JUDGE_COLUMNS).exit_code == 0
    report = json.loads(cli("report", "--run", "nq301", "--json").stdout)
    assert get_gpt4_kappa(report["agreement"]) == ("gpt-4", 1487, 0.6951)
