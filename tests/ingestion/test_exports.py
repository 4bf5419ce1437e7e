import json
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cases.models import JudgeScoreExposure
from evalcore.tabular.source import InputSource
from ingestion.exports.services import ExportQuery, export_file
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.models import Judgment
from labeling.draws import DrawPick, record_draw
from labeling.models import Label, Ruling
from projects.access import get_operator_access
from projects.models import AuditEvent
from tests.support.files import build_rubric
from tests.support.members import make_api_client, make_web_client

SCALES = build_rubric(tone="-1 0 1", correct="fail pass", level="low mid high")
project_slugs = (f"copy-{n}" for n in count())
texts = st.one_of(st.text(st.characters(codec="utf-8", exclude_characters="\0")), st.text("=+-@'\r\n\t\",; 0é字"))


def import_rows(access, kind, rows, spec=SCALES, run="run"):
    return import_file(access, FileImport(kind=kind, file=rows, run=run, rubric=spec))


def download_export(access, resource, suffix, **query):
    run = access.project.runs.get(name="run")
    response = export_file(access, run.pk, resource, suffix, ExportQuery(**query))
    return InputSource(f"{resource}.{suffix}", b"".join(response.streaming_content))


def load_run_contents(access):
    """Read the run's contents directly from the database."""
    run = access.project.runs.get(name="run")
    keys = dict(run.items.values_list("pk", "key"))

    def load_rows(model, *fields):
        queryset = model.objects.filter(item__run=run).order_by("item__key", "pk")
        return list(queryset.values_list("item__key", "criterion__digest", "state", "score", *fields))

    case = ("key", "input", "brief", "reference", "category", "split", "constraints", "assertions")
    output = ("key", "side", "system", "text", "title", "body", "error", "checks")
    return {
        "outputs": list(run.outputs.order_by("pk").values_list(*output, *(f"case__{name}" for name in case))),
        "labels": load_rows(Label, "rater__name", "rater__simulated", "note", "blind", "swapped", "created_at"),
        "rulings": load_rows(Ruling, "note", "blind"),
        "judgments": load_rows(
            Judgment, "version__judge__name", "version__simulated", "sample", "order", "reason", "error"
        ),
        "draws": [
            (
                draw.method,
                draw.seed,
                set(draw.criteria.values_list("key", flat=True)),
                {keys[pk] for pk in draw.population_ids},
                set(draw.items.values_list("item__key", "probability", "stratum")),
            )
            for draw in run.draws.order_by("pk")
        ],
    }


def assert_round_trip(access, suffix):
    copy, spec = get_operator_access(next(project_slugs)), download_export(access, "rubric", "json")
    for kind, resource in (("all", "outputs"), ("labels", "labels"), ("judgments", "judgments")):
        import_rows(copy, kind, download_export(access, resource, suffix, history=True, holdout=True), spec)
    assert load_run_contents(copy) == load_run_contents(access)
    restored = get_operator_access(next(project_slugs))
    import_rows(restored, "all", download_export(access, "all", "jsonl", holdout=True), None)
    assert load_run_contents(restored) == load_run_contents(access)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_export_round_trip_is_lossless(access, make_run, suffix):
    checks = {
        "constraints": {"required_phrases": ["門 B12", "a, b"]},
        "assertions": [{"type": "max_words", "value": 3}],
    }
    cases = [{"id": "007", "brief": {"z": [1, "ü"], "a": None}, "category": "=x", "reference": "-5"} | checks]
    cases += [{"id": key, "input": "Q\r\n", "split": "holdout" if key == "c" else "dev"} for key in "bcdefg"]
    outputs = [{"case_id": "007", "title": "", "body": "=SUM(A1)\nمرحبا", "system": "@v1"}]
    outputs += [{"case_id": key, "output": text} for key, text in zip("bcde", ["", " x ", "'-", "y"], strict=True)]
    run = make_run("run", [*outputs, {"case_id": "f", "error": "timed out"}], cases)
    label = {"output_id": "007", "criterion": "tone", "rater": "Zoë"}
    import_rows(access, "labels", [
        label | {"score": 1},
        label | {"score": -1, "note": "+ later\nthought", "blind": False},
        label | {"output_id": "c", "rater": "sim", "score": "N/A", "simulated": True},
        label | {"score": 0, "ruling": True, "note": "agreed"},
    ])  # fmt: skip
    judgment = {"output_id": "b", "criterion": "level", "judge": "j"}
    import_rows(access, "judgments", [
        judgment | {"score": 1.5, "reason": "-ish"},
        judgment | {"score": "N/A", "sample": 1},
        judgment | {"sample": 2, "error": "declined", "state": "refused"},
        judgment | {"output_id": "c", "judge": "k", "score": 42, "simulated": True},
    ])  # fmt: skip
    ids = dict(run.items.values_list("key", "pk"))
    picks = [DrawPick(ids["007"], 1 / 3, "high"), DrawPick(ids["c"], 0.5, "low"), DrawPick(ids["d"], 0.5, "low")]
    draws = [
        record_draw(access.project, picks, method="stratified", seed=2**62, population_ids=[*ids.values()][:4]),
        record_draw(access.project, [DrawPick(ids["c"])], method="picked"),
    ]
    access.project.criteria.get(key="level").draws.set(draws)
    assert_round_trip(access, suffix)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_export_round_trip_preserves_pairs_and_order(access, make_run, suffix):
    make_run("run", [{"case_id": "a", "output_a": "", "output_b": "x", "system_a": "s", "system_b": "t"}])
    pairwise, row = build_rubric(better="a tie b"), {"output_id": "a", "score": "b", "order": "ba"}
    import_rows(access, "labels", [row | {"rater": "r"}], pairwise)
    import_rows(access, "judgments", [row | {"judge": "j"}, row | {"judge": "j", "order": "ab"}], pairwise)
    assert Label.objects.get().swapped
    assert_round_trip(access, suffix)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(texts, texts, texts), min_size=1, max_size=4), st.sampled_from(["csv", "jsonl"]))
def test_export_round_trip_preserves_arbitrary_text(db, rows, suffix):
    access = get_operator_access(next(project_slugs))
    sheet = [
        {
            "output_id": f"0{n}",
            "input": "Q" + note,
            "output": text,
            "human": "pass",
            "note": note,
            "judge": "fail",
            "reason": reason,
        }
        for n, (text, note, reason) in enumerate(rows)
    ]
    import_rows(access, "all", sheet, build_rubric(correct="fail pass"))
    assert [row[3] for row in load_run_contents(access)["outputs"]] == [text for text, _, _ in rows]
    assert_round_trip(access, suffix)


@pytest.fixture
def scored_run(access):
    import_rows(
        access, "all", [{"id": "a", "output": "x", "human_tone": 1, "judge_tone": 0.5}, {"id": "b", "output": "y"}]
    )
    import_rows(access, "labels", [{"id": "a", "human_tone": -1}])
    return access.project.runs.get()


def parse_records(source):
    return [json.loads(line) for line in source.data.splitlines()]


def test_label_export_omits_superseded_labels_unless_history_is_set(access, scored_run):
    assert [row["score"] for row in parse_records(download_export(access, "labels", "jsonl"))] == ["-1"]
    assert [row["score"] for row in parse_records(download_export(access, "labels", "jsonl", history=True))] == [
        "1",
        "-1",
    ]


def test_output_export_marks_erased_outputs(access, scored_run):
    scored_run.outputs.filter(key="a").update(erased=True, text="")
    assert [row["error"] for row in parse_records(download_export(access, "outputs", "jsonl"))] == [
        "its text was erased",
        "",
    ]


def test_scores_export_has_importable_score_columns(access, scored_run):
    first, second = parse_records(sheet := download_export(access, "scores", "jsonl"))
    assert (first["human:tone:human"], first["model:tone:judge"]) == ("-1", "0.5")
    assert second["model:tone:judge"] == "error: unreadable"
    assert import_rows(access, "all", sheet, run="copy").summary.startswith("Stored 2 outputs, 1 label, 2 judgments.")


def test_export_numbers_reworded_criteria_and_judge_versions(access, scored_run):
    import_rows(access, "judgments", [{"id": "a", "judge_tone": 2}], build_rubric(tone="1 2 3"))
    names = {(row["criterion"], row["judge"]) for row in parse_records(download_export(access, "judgments", "jsonl"))}
    assert names == {("tone v1", "judge v1"), ("tone", "judge v2")}


@pytest.mark.parametrize(
    ("resource", "exposure_count"), [("outputs", 0), ("labels", 0), ("judgments", 1), ("scores", 1)]
)
def test_export_is_audited_and_records_judge_score_exposure(web, scored_run, resource, exposure_count):
    response = web.post(f"/p/default/runs/{scored_run.pk}/export/{resource}.csv", follow=True)
    assert response.streaming and f"run-{resource}.csv" in response["Content-Disposition"]
    assert AuditEvent.objects.filter(action=f"{resource}.exported", subject="run").count() == 1
    assert JudgeScoreExposure.objects.filter(run=scored_run).count() == exposure_count


def test_export_is_denied_to_raters_and_non_members(scored_run, member, outsider):
    path = f"runs/{scored_run.pk}/export/judgments.csv"
    assert make_web_client(member("rater")).get(f"/p/default/{path}").status_code == 403
    assert make_api_client(outsider).get(f"/api/v1/projects/other/{path}").status_code == 404


def test_export_omits_the_holdout_until_opened(cli, make_run):
    make_run("run", [{"case_id": key, "output": f"text {key}", "split": key} for key in ("dev", "holdout")])
    closed = cli("export", "outputs", "--run", "run")
    assert "text dev" in closed.stdout and "text holdout" not in closed.stdout
    assert "Left out 1 holdout" in closed.stderr
    assert "text holdout" in cli("export", "outputs", "--run", "run", "--holdout", "--format", "jsonl").stdout
    assert AuditEvent.objects.filter(action="holdout.opened").exists()


def test_export_query_count_is_independent_of_row_count(access, django_assert_max_num_queries):
    import_rows(access, "all", [{"id": n, "output": "x", "human_tone": 1, "judge_tone": 0} for n in range(300)])
    with django_assert_max_num_queries(20):
        assert len(parse_records(download_export(access, "scores", "jsonl"))) == 300
