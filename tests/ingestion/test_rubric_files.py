import json

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.files import build_rubric
from tests.support.members import make_web_client

RUBRICS_URL = "/p/default/rubrics/"


def build_rubric_file(name="rubric.json"):
    return SimpleUploadedFile(name, json.dumps(build_rubric(warmth="icy cool balmy")).encode())


def test_upload_page_reads_scores_on_a_rubric_file(web, project):
    sheet = SimpleUploadedFile("march.csv", b"id,output,human\na,x,icy\nb,y,balmy\n")
    web.post("/p/default/upload/", {"file": sheet, "kind": "all", "store": "yes", "rubric_file": build_rubric_file()})
    assert project.criteria.get().spec.names == ("icy", "cool", "balmy")


def test_rubrics_page_stores_a_rubric_file_once(web, project):
    responses = [web.post(RUBRICS_URL, {"file": build_rubric_file()}) for _ in range(2)]
    assert [response.status_code for response in responses] == [302, 302]
    assert project.rubrics.get().versions.count() == 1


def test_rubrics_page_reports_an_invalid_rubric_file(web, project):
    response = web.post(RUBRICS_URL, {"file": SimpleUploadedFile("broken.yaml", b"name: x\n")})
    assert (response.status_code, "broken.yaml" in response.text, project.rubrics.count()) == (400, True, 0)


def test_rubrics_page_forbids_an_import_by_a_viewer(member):
    assert make_web_client(member("viewer")).post(RUBRICS_URL, {"file": build_rubric_file()}).status_code == 403
