import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from evalcore.rubric_spec import RubricSpec
from labeling.models import Label
from rubrics.services import store_rubric
from tests.support.browser import find_accessibility_violations
from tests.support.files import build_rubric, build_workbook
from tests.support.members import make_web_client

UPLOAD_URL = "/p/default/upload/"
SHEET = b"Question,Reply,Anna,Strict\nHi?,<b>Hello</b>,Yes,good\nBye?,Go away,No,good\n"


def post_upload(client, data=SHEET, **fields):
    return client.post(UPLOAD_URL, {"file": SimpleUploadedFile("march.csv", data), "kind": "all"} | fields)


def test_preview_shows_column_roles_and_stores_nothing(web, project):
    response = post_upload(web, b"question,answer,human,judge,owner\nQ,<b>A</b>,yes,no,x\n")
    assert [preview.role for preview in response.context["columns"]] == ["input", "output", "human", "model", "ignore"]
    assert "Ready to store 1 output, 1 label, 1 judgment." in response.text and "<b>A</b>" not in response.text
    assert not project.runs.exists()


def test_upload_lists_every_problem_and_stores_nothing(web, project):
    store_rubric(project, RubricSpec.parse(build_rubric(tone="1 2 3")))
    response = post_upload(web, b"id,output,human\na,x,7\nb,y,8\n", rubric="rubric", store="yes")
    assert [problem.line for problem in response.context["problems"]] == [2, 3]
    assert "--map" not in response.text and [preview.value for preview in response.context["values"]] == ["7", "8"]
    assert 'id="store"' not in response.text and not project.runs.exists()


def test_upload_ignores_corrections_made_for_another_file(web):
    fields = {"header": "Gone", "guess": "", "role": "human", "criterion": "", "source": ""}
    assert "problems" in post_upload(web, b"id,output\na,x", corrected="all:march.csv", **fields).context
    assert "problems" not in post_upload(web, b"id,output\na,x", corrected="all:other.csv", **fields).context


@pytest.mark.parametrize("data", [b"", b"\xff\x81\x00", b"a,b\n1,2\n"])
def test_upload_reports_an_unreadable_file(web, data):
    assert post_upload(web, data).context["problems"]


def test_upload_maps_not_applicable_before_inferring_the_rubric(web):
    response = post_upload(web, b"id,human\na,0\nb,1\nc,3\n", corrected="all:march.csv", not_applicable="0")
    assert response.context["rubric"].criteria[0].names == ("1", "2", "3")


def test_uploaded_cases_are_previewed_and_check_later_outputs(web, project):
    cases = b"Key,Question,max_body_chars\na,Q,3\n"
    assert [preview.role for preview in post_upload(web, cases, kind="cases").context["columns"]] == [
        "ignore",
        "input",
        "constraints",
    ]
    fields = {
        "corrected": "cases:march.csv",
        "header": "Key",
        "guess": "ignore::",
        "role": "id",
        "criterion": "",
        "source": "",
    }
    post_upload(web, cases, kind="cases", name="short", store="yes", **fields)
    post_upload(web, b"id,output\na,far too long\n", dataset="short", store="yes")
    assert project.runs.get().outputs.get().passed is False


def test_upload_discards_corrections_when_the_sheet_changes(web):
    book = build_workbook(one=[["id", "output", "x"], ["a", "b", 1]], two=[["id", "answer"], ["a", "b"]])
    fields = {"header": "x", "guess": "", "role": "ignore", "criterion": "", "source": ""}
    response = post_upload(web, book.data, corrected="all:march.csv", shown_sheet="one", sheet="two", **fields)
    assert [preview.header for preview in response.context["columns"]] == ["id", "answer"]
    assert "problems" not in response.context


def test_upload_requires_the_editor_role(member):
    assert post_upload(make_web_client(member("viewer"))).status_code == 403


@pytest.mark.browser
def test_upload_page_corrects_and_stores_a_sheet_in_the_browser(page_as, access):
    store_rubric(access.project, RubricSpec.parse(build_rubric(tone="bad good")))
    page = page_as(access, viewport={"width": 360, "height": 800})
    page.goto(UPLOAD_URL)
    page.get_by_label("Rubric").select_option("rubric")
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "march.csv", "mimeType": "text/csv", "buffer": SHEET}
    )
    page.get_by_label("Strict holds").select_option("model")
    expect(page.get_by_text("2 judgments")).to_be_visible()
    page.get_by_label("Anna holds").select_option("human")
    expect(page.get_by_role("alert")).to_contain_text("line 3, field Anna")
    page.get_by_label("Read Yes of tone as").select_option("good")
    expect(page.get_by_role("alert")).not_to_contain_text("line 2")
    assert find_accessibility_violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_label("Read No of tone as").select_option("bad")
    page.get_by_role("button", name="Store").click()
    expect(page.get_by_text("Stored 2 outputs, 2 labels, 2 judgments.")).to_be_visible()
    assert sorted(Label.objects.values_list("rater__name", "score")) == [("Anna", 0), ("Anna", 1)]


def test_upload_requires_a_role_for_an_ambiguous_numeric_column(web):
    sheet = b"id,output,retries\na,x,1\nb,y,3\n"
    response = post_upload(web, sheet, store="yes")
    assert [problem.field for problem in response.context["problems"]] == ["retries"]
    assert response.context["columns"][-1].role == "" and "Choose…" in response.text
    fields = {"header": "retries", "guess": "::", "role": "ignore", "criterion": "", "source": ""}
    assert post_upload(web, sheet, corrected="all:march.csv", **fields).context["result"].summary.endswith("2 outputs.")


def test_preview_shows_the_column_chooser_before_a_long_problem_list(web, project):
    store_rubric(project, RubricSpec.parse(build_rubric(tone="1 2 3")))
    rows = "".join(f"o{index},x,9\n" for index in range(60))
    html = post_upload(web, f"id,output,human\n{rows}".encode(), rubric="rubric").text
    before_chooser, _, after_chooser = html.partition("<h2>Columns</h2>")
    assert (before_chooser.count("is not a level"), after_chooser.count("is not a level")) == (3, 50)


def test_preview_joins_a_chosen_id_column_to_the_recognised_one(web):
    sheet = b"output_id,language,human\na,de,1\na,fr,2\n"
    response = post_upload(web, sheet)
    assert "--column" not in response.text and response.context["columns"][1].role == ""
    fields = {"header": ["output_id", "language"], "guess": ["output_id::", "::"]}
    fields |= {"role": ["output_id"] * 2, "criterion": [""] * 2, "source": [""] * 2}
    response = post_upload(web, sheet, corrected="all:march.csv", **fields)
    assert "2 outputs, 2 labels" in response.text
    assert [preview.role for preview in response.context["columns"]] == ["output_id", "output_id", "human"]


def test_upload_applies_the_encoding_and_scale_fields(web, project):
    sheet = "id,output,human,judge\na,ναι,1,0\nb,x,3,3\n".encode("cp1253")
    assert 'id="scale"' in post_upload(web, sheet).text
    post_upload(web, sheet, corrected="all:march.csv", encoding="cp1253", scale="0..3", store="yes")
    assert project.runs.get().outputs.get(key="a").text == "ναι"
