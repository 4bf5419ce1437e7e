import json
from datetime import timedelta

import pytest
from django.utils import timezone

from cases.models import Case, DatasetVersion, Item, Output, Run
from cases.tasks import delete_abandoned_writes
from evalcore.errors import InputError

RUNS = "/api/v1/projects/default/runs/"
CASES = [
    {"id": "gate", "brief": {"event": "Gate B12"}, "constraints": {"allowed_numbers": [308, 12]}},
    {"id": "short", "input": "Be brief", "assertions": [{"type": "max_words", "value": 2}]},
    {"id": "free", "input": "Say anything"},
    {"id": "absent", "input": "Never answered"},
]
OUTPUTS = [
    {"case_id": "gate", "title": "CL308", "body": "Gate B12 in 20 minutes"},
    {"case_id": "short", "output": " two words "},
    {"case_id": "free", "output": ""},
]


def push_run(api, name="run", **changes):
    return api.post(RUNS, {"name": name, "cases": CASES, "outputs": OUTPUTS} | changes)


def count_stored_rows():
    managers = (Run.with_hidden, DatasetVersion.with_hidden, Case.objects, Output.objects, Item.objects)
    return [rows.count() for rows in managers]


def test_push_grades_outputs(api):
    response = push_run(api).json()

    assert (response["passed"], response["total"], response["unchecked"], response["items"]) == (1, 3, 1, 3)
    failure = Output.objects.get(key="gate")
    assert failure.failed_checks.split() == ["unsupported_numbers"]
    assert "20 is not among the allowed numbers 308, 12" in str(failure.checks)
    assert Output.objects.get(case__key="absent").passed is False


def test_push_preserves_whitespace_and_empty_outputs(api):
    push_run(api)

    assert [Item.objects.get(key=key).output.text for key in ("short", "free")] == [" two words ", ""]


def test_push_is_idempotent_in_any_row_order(api):
    first = push_run(api).json()
    before = count_stored_rows()

    again = push_run(api, outputs=OUTPUTS[::-1], cases=CASES[::-1]).json()

    assert (first["created"], again["created"], again["id"]) == (True, False, first["id"])
    assert count_stored_rows() == before


@pytest.mark.parametrize("change", [{"outputs": OUTPUTS[:2]}, {"cases": CASES[:3]}])
def test_push_returns_conflict_when_name_has_other_content(api, change):
    push_run(api)
    before = count_stored_rows()

    assert push_run(api, **change).status_code == 409
    assert count_stored_rows() == before


@pytest.mark.parametrize(
    ("change", "file", "field"),
    [
        ({"outputs": [OUTPUTS[0], {"case_id": "nobody", "output": "x"}]}, "outputs", "case_id"),
        ({"outputs": [OUTPUTS[0], OUTPUTS[0]]}, "outputs", "case_id"),
        ({"cases": [CASES[0], {"id": "x", "input": "x", "assertions": [{"type": "vibes"}]}]}, "cases", "assertions"),
    ],
)
def test_push_reports_location_and_stores_nothing_when_input_is_invalid(api, change, file, field):
    response = push_run(api, **change)

    problem = response.json()["error"]["problems"][0]
    assert (response.status_code, problem["file"], problem["line"]) == (400, file, 2)
    assert problem["field"].startswith(field)
    assert not any(count_stored_rows())


def test_push_reuses_unchanged_dataset_version_and_cases(api):
    push_run(api, "first")
    same = push_run(api, "second").json()
    edited = push_run(api, "third", cases=[*CASES[:3], {"id": "absent", "input": "Reworded"}]).json()

    assert (same["dataset_version"], edited["dataset_version"]) == (1, 2)
    assert Case.objects.count() == 5


def test_push_uses_named_dataset(api):
    first = push_run(api, dataset="golden").json()

    second = api.post(RUNS, {"name": "next", "dataset": "golden", "outputs": OUTPUTS}).json()

    assert (second["passed"], second["total"]) == (first["passed"], first["total"])
    assert DatasetVersion.objects.count() == 1


def test_push_cannot_change_split_of_stored_case(make_run):
    case = {"id": "c0", "input": "x"}
    outputs = [{"case_id": "c0", "output": "y"}]
    make_run("first", outputs, [case | {"split": "holdout"}])

    assert make_run("silent", outputs, [case]).dataset_version.holdout_size == 1
    with pytest.raises(InputError, match="a split is permanent"):
        make_run("moved", outputs, [case | {"split": "dev"}])


def test_push_stores_pair_as_one_item(make_run):
    run = make_run("pairs", [{"case_id": "c", "input": "?", "output_a": "yes", "output_b": "no"}])

    item = run.items.get()
    assert (item.output.text, item.output_b.text, run.has_pairs) == ("yes", "no", True)


def test_interrupted_push_is_hidden_then_deleted(api, make_run, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("cases.runs.storage.publish_run", lambda run: 1 / 0)
        make_run()

    assert api.get(RUNS).json()["results"] == []
    delete_abandoned_writes()
    assert all(count_stored_rows())
    later = timezone.now() + timedelta(days=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    delete_abandoned_writes()
    assert not any(count_stored_rows())


def test_push_query_count_is_independent_of_output_count(make_run, django_assert_max_num_queries):
    with django_assert_max_num_queries(45):
        make_run("large", 1500)


def test_push_command_reports_file_and_line(cli, tmp_path):
    path = tmp_path / "answers.jsonl"
    path.write_text(json.dumps({"case_id": "a", "input": "?", "output": "!"}) + "\n")
    assert cli("push", "--run", "good", "--outputs", path).exit_code == 0

    path.write_text(path.read_text() + "{broken\n")
    result = cli("push", "--run", "bad", "--outputs", path)

    assert result.exit_code == 2
    assert "answers.jsonl, line 2" in result.stderr
    assert [run.name for run in Run.objects.all()] == ["good"]
