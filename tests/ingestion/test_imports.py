import json

import pytest

from cases.models import ImportBatch
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.models import Judge, JudgeVersion, Judgment
from labeling.models import Draw, Label, Rater, Ruling
from labeling.selectors import filter_current_labels
from projects.models import AuditEvent
from rubrics.models import Criterion, Rubric, RubricVersion
from tests.support.files import build_rubric, build_text_file, capture_error, get_problem_locations
from tests.support.members import make_api_client

TONE = build_rubric(tone="1 2 3")
IMPORTS_URL = "/api/v1/projects/default/imports/"


@pytest.fixture
def store(access, make_run):
    make_run("run", 4)

    def run_import(kind, text, **options):
        fields = {"kind": kind, "file": build_text_file(text), "run": "run", "rubric": TONE} | options
        return import_file(access, FileImport.parse(fields))

    return run_import


def test_import_is_idempotent(store):
    for kind, text in (
        ("labels", "id,rater,score\nc0,a,1\nc0,a,2\n"),
        ("judgments", "id,judge,score\nc0,j,1\nc1,j,\n"),
    ):
        options = {"sample": "random"} if kind == "labels" else {}
        assert [store(kind, text, **options).unchanged for _ in range(2)] == [0, 2]
    assert (Label.objects.count(), Judgment.objects.count(), Draw.objects.count()) == (2, 2, 1)
    assert filter_current_labels(Label.objects.all()).get().score == 2
    assert AuditEvent.objects.filter(action="labels.imported").exists()


def test_import_adds_only_changed_rows(store):
    store("labels", "id,ann\nc0,1\nc1,2\n")
    result = store("labels", "id,ann\nc0,1\nc1,3\nc2,1\n")
    assert (result.labels, result.unchanged, Label.objects.count()) == (2, 1, 4)


def test_import_replaces_a_judge_error_but_never_a_score(store):
    store("judgments", "id,judge,score\nc0,j,1\nc1,j,\n")
    assert store("judgments", "id,judge,score\nc0,j,\nc1,j,3\n").judgments == 1
    assert list(Judgment.objects.order_by("item").values_list("score", "error")) == [(1, ""), (3, "")]
    assert get_problem_locations(capture_error(store, "judgments", "id,judge,score\nc2,j,1\nc0,j,2\n")) == [
        (3, "score")
    ]
    assert Judgment.objects.count() == 2


def test_import_records_a_draw_only_when_declared_random(store):
    store("labels", "id,ann\nc0,1\nc1,2\n")
    assert not Draw.objects.exists()
    store("labels", "id,ann,bo\nc0,1,1\nc1,2,\n", sample="random")
    draw = Draw.objects.get()
    assert (draw.method, draw.population, [item.probability for item in draw.items.all()]) == ("declared", 4, [0.5] * 2)


def test_rulings_import_stores_no_labels(store):
    store("rulings", "output_id,criterion,score\nc0,tone,2\n")
    assert (Ruling.objects.get().score, Label.objects.count()) == (2, 0)


@pytest.mark.parametrize("invalid_row", ["c9,1", "c1,7", "c1,1\0"])
def test_import_stores_nothing_when_a_row_is_invalid(store, invalid_row):
    assert get_problem_locations(capture_error(store, "labels", f"id,score\nc0,1\n{invalid_row}\n"))[0][0] == 3
    assert not (Label._base_manager.exists() or Rubric.objects.exists() or ImportBatch.with_hidden.exists())


def test_import_reports_unknown_outputs_and_invalid_scores_together(store):
    assert get_problem_locations(capture_error(store, "labels", "id,score\nc9,1\nc0,7\n")) == [(2, "id"), (3, "score")]


def test_import_skips_scores_of_failed_outputs(store, make_run):
    make_run("patchy", [{"case_id": "a", "output": "x"}, {"case_id": "b", "error": "timed out"}])
    result = store("judgments", "id,score\na,1\nb,1\n", run="patchy")
    assert result.judgments == 1 and "failed to generate: 1" in result.notices[-1]


def test_import_hides_rows_until_published_and_removes_them_on_failure(store, monkeypatch):
    def raise_disk_error(*_):
        assert (Label._base_manager.count(), Label.objects.count()) == (1, 0)
        raise OSError("disk full")

    monkeypatch.setattr("ingestion.imports.services.store_judgments", raise_disk_error)
    with pytest.raises(OSError, match="disk full"):
        store("labels", "id,score\nc0,1\n")
    assert not Label._base_manager.exists()


def test_import_rolls_back_referenced_rows_when_interrupted(store, project, monkeypatch):
    def count_referenced_rows():
        models = (Rubric, RubricVersion, Criterion, Rater, Judge, JudgeVersion)
        return [model._base_manager.count() for model in models], Rubric.objects.get().current_id

    def raise_interrupt(*_):
        assert [(rubric.name, rubric.current.number) for rubric in project.rubrics.all()] == [("rubric", 1)]
        raise KeyboardInterrupt

    store("all", "question,answer,human,judge\nQ,A,1,2\n", run="first")
    before, sheet = count_referenced_rows(), "question,answer,human,human_2,judge,gpt\nQ,A,1,2,1,2\n"
    monkeypatch.setattr("ingestion.imports.services.store_draw", raise_interrupt)
    for spec in (build_rubric(tone="1 2"), build_rubric(wit="1 2") | {"name": "other"}):
        with pytest.raises(KeyboardInterrupt):
            store("all", sheet, run="new", rubric=spec, sample="random")
        assert count_referenced_rows() == before


def test_rollback_preserves_rows_used_by_a_concurrent_import(store, monkeypatch):
    def import_concurrently(*_):
        monkeypatch.undo()
        store("labels", "id,rater,score\nc1,ann,2\n")
        raise OSError("disk full")

    monkeypatch.setattr("ingestion.imports.services.store_judgments", import_concurrently)
    with pytest.raises(OSError, match="disk full"):
        store("labels", "id,rater,score\nc0,ann,1\nc0,bo,1\n")
    assert (Label.objects.get().rater, Rubric.objects.get().current.number) == (Rater.objects.get(), 1)


def test_import_rejects_a_members_name_or_a_conflicting_simulated_flag(store, access):
    store("labels", "id,rater,score\nc0,owner,1\nc0,ann,1\n")
    Rater.objects.filter(name="owner").update(user=access.user)
    Label.objects.update(batch=None)
    assert store("labels", "id,rater,score\nc0,owner,1\n").unchanged == 1
    error = capture_error(store, "labels", "id,rater,score,simulated\nc0,owner,2,no\nc1,ann,2,yes\nc1,bo,2,yes\n")
    assert get_problem_locations(error) == [(2, "rater"), (3, "rater")]


def test_export_includes_the_blind_label_when_a_later_one_is_not_blind(store, api, project):
    store("labels", "id,rater,score,blind\nc0,ann,2,yes\nc0,ann,1,yes\nc0,ann,3,no\n")
    address = f"/api/v1/projects/default/runs/{project.runs.get().pk}/export/"
    labels, scores = (b"".join(api.get(address + name)).decode() for name in ("labels.csv", "scores.jsonl"))
    assert [line.split(",")[3] for line in labels.splitlines()[1:]] == ["1", "3"]
    assert '"human:tone:ann": "1"' in scores and store("labels", labels).unchanged == 2


def test_imports_of_one_file_name_share_a_dataset(store, project):
    for run in ("march", "april"):
        store("all", f"id,output\na,{run}\n", run=run)
    assert project.runs.filter(dataset_version__dataset__name="sheet").count() == 2


def test_new_run_is_published_only_with_its_scores(store, project, monkeypatch):
    def raise_disk_error(*_):
        raise OSError("disk full")

    sheet = "question,answer,human,judge\nQ,A,1,2\n"
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr("ingestion.imports.services.publish_judgments", raise_disk_error)
        store("all", sheet, run="new")
    assert not project.runs.filter(name="new").exists() and not Label.objects.exists()
    assert store("all", sheet, run="new", sample="random").summary == "Stored 1 output, 1 label, 1 judgment."
    assert Label.objects.get().item.run == Draw.objects.get().runs.get() == project.runs.get(name="new")


def test_import_conflicts_when_a_concurrent_push_publishes_the_run(store, monkeypatch):
    def import_concurrently(*_):
        monkeypatch.undo()
        store("all", "question,answer\nQ,A\n", run="new")

    monkeypatch.setattr("ingestion.imports.services.store_judgments", import_concurrently)
    assert "Import the file again" in str(capture_error(store, "all", "question,answer,human\nQ,A,1\n", run="new"))
    assert not Label._base_manager.exists()


def test_import_discards_the_hidden_rows_of_a_killed_import(store):
    store("judgments", "id,judge,score\nc0,j,1\n")
    ImportBatch.objects.update(published=False)
    assert store("judgments", "id,judge,score\nc0,j,2\n").judgments == 1
    assert Judgment._base_manager.get().score == 2


def test_concurrent_identical_imports_store_one_batch(store, monkeypatch):
    def import_concurrently(*_):
        monkeypatch.undo()
        store("labels", "id,score\nc0,1\n")

    monkeypatch.setattr("ingestion.imports.services.store_judgments", import_concurrently)
    store("labels", "id,score\nc0,1\n")
    assert Label._base_manager.count() == 1


def test_import_reuses_the_runs_rubric_when_none_is_given(store):
    assert store("labels", "id,human\nc0,1\nc1,3\n", rubric=None).inferred
    assert not store("judgments", "id,judge\nc0,2\nc1,3\n", rubric=None).inferred
    assert Criterion.objects.count() == 1


@pytest.mark.parametrize("text", ["id,ref,score\n901,c1,3\n", "answer,score\nAnswer 1,3\n"])
def test_rows_match_outputs_by_another_column_or_by_text(store, text):
    store("labels", text)
    assert Label.objects.get().item.key == "c1"


def test_unknown_id_error_suggests_leading_zeros(store, make_run):
    make_run("padded", [{"case_id": "007", "output": "x"}])
    assert "it has '007'" in str(capture_error(store, "labels", "output_id,score\n7,1\n", run="padded"))


def test_dry_run_counts_and_stores_nothing(store, project):
    result = store("all", "question,answer,human,judge\nQ,A,1,2\n", run="new", dry_run=True)
    assert result.summary == "Ready to store 1 output, 1 label, 1 judgment."
    assert result.notices[-2:] == ["People: human (1).", "Judges: judge (1)."]
    assert (project.runs.count(), project.datasets.count(), Rubric.objects.count()) == (1, 1, 0)


def test_import_stores_no_outputs_when_a_score_is_invalid(store, project):
    error = capture_error(store, "all", "output_id,output,human\na,x,9\na,y,1\n", run="new")
    assert sorted(get_problem_locations(error)) == [(2, "human"), (3, "output_id")] and project.runs.count() == 1


def test_ci_role_may_import_judgments_but_no_labels_or_rubrics(store, access, outsider):
    def post_import(client, kind):
        body = {"kind": kind, "run": "run", "rubric": TONE, "file": [{"output_id": "c0", "score": 1}]}
        return client.post(IMPORTS_URL, body).status_code

    ci = make_api_client(access, "ci")
    assert post_import(ci, "judgments") == 403
    assert post_import(make_api_client(access), "labels") == 200
    assert [
        post_import(ci, "judgments"),
        post_import(ci, "labels"),
        post_import(make_api_client(outsider), "labels"),
    ] == [200, 403, 404]
    assert post_import(ci, "rulings") == 403


def test_import_command_applies_options_and_exits_2_on_invalid_input(cli, store, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("Key;Anna\nc0;Yes\nc1;No\n")
    (spec := tmp_path / "rubric.yaml").write_text(json.dumps(build_rubric(safety="toxic safe")))
    arguments = [
        "import",
        "labels",
        labels,
        "--run",
        "run",
        "--rubric",
        spec,
        "--column",
        "Key=output_id",
        "--column",
        "Anna=human",
    ]
    rejected = cli(*arguments)
    assert rejected.exit_code == 2 and "labels.csv, line 2, field Anna: 'Yes' is not a level" in rejected.stderr
    accepted = cli(*arguments, "--map", "Yes=toxic", "--map", "No=safe")
    assert accepted.stdout == "Stored 2 labels.\n" and "'Yes' as toxic" in accepted.stderr
    assert {label.rater.name for label in Label.objects.all()} == {"Anna"}


def test_import_command_adds_cases_to_a_dataset(cli, project, tmp_path):
    (tests := tmp_path / "tests.csv").write_text("topic,__expected\ntea,icontains: tea\n")
    assert [cli("import", "cases", tests, "--dataset", "d").stdout for _ in range(2)] == [
        "Stored 1 case.\n",
        "Nothing new. Already stored: 1.\n",
    ]
    assert project.datasets.get().versions.count() == 1
