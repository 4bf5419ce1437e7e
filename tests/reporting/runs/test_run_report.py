import json

import pytest

from cases.models import Item, JudgeScoreExposure, Output, Run
from evalcore.errors import NotFoundError
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.models import JudgeVersion, Judgment
from labeling.models import Label, Ruling
from reporting.runs.output_filters import get_judge_versions
from tests.labeling.support import RaterClient, make_queue
from tests.support.members import make_api_client
from tests.support.scored_dataset import ScoredDataset

API = "/api/v1/projects/default/"
RUBRIC = {
    "name": "quality",
    "criteria": [
        {"id": "tone", "question": "Is it kind?", "scale": "ordinal", "levels": [{"value": n} for n in (1, 2, 3)]}
    ],
}
CHECKS = [{"type": "contains", "value": "please"}, {"type": "not_contains", "value": "now"}]
CASES = [
    {"id": f"c{n}", "input": "Ask", "category": "even" if n % 2 == 0 else "odd", "assertions": CHECKS} for n in range(4)
]
OUTPUTS = [
    {"case_id": f"c{n}", "output": text} for n, text in enumerate(["please", "please now", "go", "<b>please</b>"])
]
SCORES = {"c0": 3, "c1": 1.5, "c2": "", "c3": 2.4}


@pytest.fixture
def run(access, make_run):
    run = make_run("run", OUTPUTS, CASES)
    rows = [
        {"output_id": key, "criterion_id": "tone", "judge": "j", "score": score, "reason": f"because of {key}"}
        for key, score in SCORES.items()
    ]
    import_file(access, FileImport(kind="judgments", run="run", file=rows, rubric=RUBRIC))
    return run


@pytest.fixture
def score_filter(run, project):
    return {"version_id": JudgeVersion.objects.get().id, "criterion_id": project.criteria.get().id}


def list_output_scores(api, run, **query):
    return {row["output_id"]: row["scores"] for row in api.get(f"{API}runs/{run.id}/outputs/", query).json()["results"]}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"result": "failed"}, ["c1", "c2"]),
        ({"result": "unchecked"}, []),
        ({"check": "contains"}, ["c2"]),
        ({"check": "not_contains"}, ["c1"]),
        ({"category": "even", "result": "passed"}, ["c0"]),
    ],
)
def test_outputs_filter_by_hard_result_and_category(api, run, query, expected):
    assert list(list_output_scores(api, run, **query)) == expected


@pytest.mark.parametrize(("score", "expected"), [(1, []), (2, ["c1", "c3"]), (3, ["c0"]), ("error", ["c2"])])
def test_outputs_filter_by_the_nearest_level(api, run, score_filter, score, expected):
    assert list(list_output_scores(api, run, score=score, **score_filter)) == expected


def test_run_page_separates_hard_and_soft_results_and_escapes_markup(web, run, score_filter):
    page = web.get(f"/p/default/runs/{run.id}/", score_filter | {"score": "2.0"}).content.decode()

    assert page.index("Hard checks") < page.index("2 of 4") < page.index("Soft scores")
    assert "&lt;b&gt;please" in page
    assert "<b>please" not in page
    assert ">c0<" not in page


def test_run_page_records_no_exposure_without_scores(web, run):
    web.get(f"/p/default/runs/{run.id}/")

    assert not JudgeScoreExposure.objects.exists()


def test_scores_are_hidden_for_items_in_the_viewer_queue(api, web, access, run, score_filter):
    queue = make_queue(access, run, "quality")
    output = Output.objects.get(key="c0")

    assert set(list_output_scores(api, run, **score_filter).values()) == {None}
    assert list_output_scores(api, run, score=3, **score_filter) == {}
    assert api.get(f"{API}outputs/{output.id}/").json()["criteria"] == []
    assert b"because of" not in web.get(f"/p/default/runs/outputs/{output.id}/").content

    RaterClient(access, queue).label_all(lambda text: 2)
    assert set(Label.objects.values_list("blind", flat=True)) == {True}
    assert list_output_scores(api, run, **score_filter)["c0"] == ["3"]


def test_reveal_unblinds_only_that_item(web, access, run):
    queue = make_queue(access, run, "quality")

    page = web.get(f"/p/default/runs/outputs/{Output.objects.get(key='c0').id}/?reveal=true")
    RaterClient(access, queue).label_all(lambda text: 2)

    assert b"because of c0" in page.content
    assert [label.item.key for label in Label.objects.filter(blind=False)] == ["c0"]


def test_output_detail_reports_a_judge_error(api, run):
    (judgment,) = api.get(f"{API}outputs/{Output.objects.get(key='c2').id}/").json()["criteria"][0]["judgments"]

    assert judgment["level"] is None
    assert judgment["state"] != "scored"


def test_report_hard_results_match_evaluate(cli, run, tmp_path):
    for name, rows in (("cases", CASES), ("outputs", OUTPUTS)):
        (tmp_path / name).with_suffix(".json").write_text(json.dumps(rows))
    arguments = ("--cases", tmp_path / "cases.json", "--outputs", tmp_path / "outputs.json")
    cli("evaluate", *arguments, "--label", "run", "--json-report", tmp_path / "report.json")

    report = json.loads(cli("report", "--run", "run", "--json").stdout)

    assert report["hard"] == json.loads((tmp_path / "report.json").read_text())
    assert report["soft"]["criteria"][0]["judges"][0]["raw"]["value"] == pytest.approx(2.3)
    assert "2 of 4 passed" in cli("report", "--run", "run").stdout


def test_report_shows_only_totals_until_the_holdout_is_opened(cli, web, make_run):
    run = make_run("held", OUTPUTS, [case | {"split": "holdout"} for case in CASES])

    closed = json.loads(cli("report", "--run", "held", "--json").stdout)
    assert (closed["hard"]["passed"], closed["hard"]["results"], closed["withheld"]) == (2, [], 4)
    assert closed["holdout_uses"] == 1
    assert b"please now" not in web.get(f"/p/default/runs/{run.id}/").content
    assert web.get(f"/p/default/runs/outputs/{run.outputs.first().id}/").status_code == 403

    opened = json.loads(cli("report", "--run", "held", "--json", "--holdout").stdout)
    assert len(opened["hard"]["results"]) == 4


def test_streamed_report_equals_the_buffered_report(api, run, monkeypatch):
    expected = api.get(f"{API}runs/{run.id}/report/").json()
    for module in ("cases.runs.selectors", "reporting.runs.api_views"):
        monkeypatch.setattr(f"{module}.RESULT_BATCH_SIZE", 3)
    streamed = api.get(f"{API}runs/{run.id}/report/")

    assert (streamed.streaming, json.loads(streamed.getvalue())) == (True, expected)
    assert [result["case_id"] for result in expected["hard"]["results"]] == ["c0", "c1", "c2", "c3"]


def test_streamed_report_aborts_when_the_run_is_deleted(api, run, monkeypatch):
    for module in ("cases.runs.selectors", "reporting.runs.api_views"):
        monkeypatch.setattr(f"{module}.RESULT_BATCH_SIZE", 3)
    parts = iter(api.get(f"{API}runs/{run.id}/report/").streaming_content)
    next(parts), next(parts)
    assert api.delete(f"{API}runs/{run.id}/?confirm={run.name}").status_code == 204

    with pytest.raises(NotFoundError):
        list(parts)


def test_delete_run_requires_confirmation_when_it_has_rulings(api, access):
    scored_dataset = ScoredDataset({}, {"judge": ["pass"]})
    scored_dataset.store_run(access)
    Ruling.objects.create(item=scored_dataset.run.items.get(), criterion=access.project.criteria.get(), score=1)

    assert api.delete(f"{API}runs/{scored_dataset.run.id}/").status_code == 409


def test_delete_run_requires_confirmation_when_it_has_labels(api, access, run, project):
    RaterClient(access, make_queue(access, run, "quality")).label_all(lambda text: 2)
    url = f"{API}runs/{run.id}/"

    assert api.delete(url).status_code == 409
    assert make_api_client(access, "ci").delete(url + "?confirm=run").status_code == 403
    assert Label.objects.count() == 4

    assert api.delete(url + "?confirm=run").status_code == 204
    assert not any(rows.exists() for rows in (Run.with_hidden, Item.objects, Label.objects, Judgment.objects))
    assert project.audit_events.filter(action="run.deleted").exists()


def test_home_page_shows_the_next_step(web, make_run):
    assert web.get("/p/default/").context["next_step"].title == "Outputs"
    make_run()
    assert web.get("/p/default/").context["next_step"].title == "Rubric"


def test_run_page_hides_scores_when_no_criterion_is_selected(web, run, score_filter):
    page = web.get(f"/p/default/runs/{run.id}/", score_filter | {"criterion_id": "", "score": "3.0"}).text

    assert ">c1<" in page
    assert not JudgeScoreExposure.objects.exists()


def test_get_judge_versions_returns_only_those_that_scored_the_run(run, make_run):
    assert [version.judge.name for version in get_judge_versions(run)] == ["j"]
    assert get_judge_versions(make_run("other", OUTPUTS, CASES)) == []


def test_home_page_links_to_the_next_action(web):
    assert 'href="/p/default/upload/">Upload outputs<' in web.get("/p/default/").text
