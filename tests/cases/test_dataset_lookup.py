import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from cases.models import Dataset, Privacy
from evalcore.errors import InputError
from ingestion.imports.forms import NEW_DATASET
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file


def build_cases(forbidden="free"):
    assertions = [{"type": "not_contains", "value": forbidden}] if forbidden else []
    return [{"id": key, "input": f"Question {key}", "assertions": assertions} for key in "abc"]


def build_outputs(keys="abc", **fields):
    return [{"case_id": key, "output": "It is free."} | fields for key in keys]


@pytest.fixture
def stored_dataset(make_run):
    return make_run("first", build_outputs(), build_cases(), dataset="support").dataset_version


def test_push_uses_the_dataset_that_has_the_case_ids(make_run, stored_dataset):
    run = make_run("second", build_outputs())
    assert (run.dataset_version, run.totals["passed"], run.totals["total"]) == (stored_dataset, 0, 3)


@pytest.mark.parametrize(("dataset", "expected_total"), [("", 3), (NEW_DATASET, 0)])
def test_upload_page_runs_the_stored_checks_by_default(web, project, stored_dataset, dataset, expected_total):
    sheet = SimpleUploadedFile("second.csv", b"id,output\na,free\nb,x\nc,y\n")
    web.post("/p/default/upload/", {"file": sheet, "kind": "all", "dataset": dataset, "store": "yes"})
    assert project.runs.get(name="second").totals["total"] == expected_total


def test_push_reports_a_mistyped_id_instead_of_skipping_the_checks(make_run, stored_dataset):
    with pytest.raises(InputError, match="no case with the id 'x'"):
        make_run("second", build_outputs("abx"))


def test_push_ignores_a_dataset_with_the_same_ids_and_other_inputs(make_run, stored_dataset):
    assert make_run("second", build_outputs(input="Another task")).dataset_version != stored_dataset


def test_push_requires_a_choice_between_different_matching_datasets(make_run, stored_dataset):
    make_run("other", build_outputs(), build_cases("cheap"), dataset="sales")
    with pytest.raises(InputError, match="'support', 'sales'.*--dataset"):
        make_run("second", build_outputs())


def test_push_keeps_the_restricted_class_of_a_dataset_without_checks(make_run):
    make_run("first", build_outputs(), build_cases(None), dataset="support")
    Dataset.objects.update(privacy=Privacy.RESTRICTED)
    assert make_run("second", build_outputs()).dataset_version.dataset.name == "support"


def test_import_does_not_grade_a_sheet_without_output_text(access, stored_dataset):
    rows = [{"id": key, "human": "pass"} for key in "abc"]
    import_file(access, FileImport(kind="all", file=rows, run="scores"))
    assert access.project.runs.get(name="scores").totals["total"] == 0
