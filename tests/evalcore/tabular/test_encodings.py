import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evalcore.tabular.readers import read_table
from evalcore.tabular.source import FILE_ENCODING
from evalsite.cli.main import main
from tests.support.files import build_text_file, build_workbook, capture_error

GREEK_SHEET = "id,rater,score\na,Ελένη,1\nb,Ελένη,2\n"


def test_read_table_decodes_utf8_when_the_first_accent_is_late_in_a_long_line():
    rows = [{"id": "a", "output": "x" * 300_000 + " café"}]
    table = read_table(build_text_file(json.dumps(rows, ensure_ascii=False), "a.json"))
    assert table.columns["output"][0].endswith("café") and not table.notices


@pytest.mark.parametrize("cell", ["it’s", "it’s late", "“fine”", "£20", "wait…", "a – b", "naïve"])
def test_read_table_decodes_a_single_windows_1252_character(cell):
    source = build_text_file(f"id,output\na,On its way.\nb,{cell}\n", encoding="cp1252")
    assert read_table(source).columns["output"][1] == cell


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [("mac-roman", "été"), ("cp1253", "ναι"), ("latin-1", "é"), ("koi8-r", "да"), ("utf-16-le", "é")],
)
def test_convert_to_utf8_uses_the_given_encoding(encoding, cell):
    source = build_text_file(f"id,output\na,{cell}\n", encoding=encoding).convert_to_utf8(encoding)
    assert read_table(source).columns["output"] == [cell]


def test_convert_to_utf8_preserves_utf8_files_and_workbooks():
    for source in (build_text_file(GREEK_SHEET), build_workbook(data=[["id"], ["é"]])):
        assert source.convert_to_utf8("cp1251").data == source.data


def test_convert_to_utf8_rejects_an_unknown_encoding():
    assert "unknown encoding 'rot13'" in str(capture_error(build_text_file("id\n1\n").convert_to_utf8, "rot13"))


def test_encoding_option_applies_to_one_invocation(file_cli, tmp_path):
    (path := tmp_path / "sheet.csv").write_text(GREEK_SHEET + "a,Νίκος,1\nb,Νίκος,2\n", encoding="cp1253")
    result = file_cli("agreement", "--labels", path, "--encoding", "cp1253", "--json")
    assert "Ελένη" in result.stdout and FILE_ENCODING.get() is None


@pytest.mark.parametrize(
    "name",
    [
        "agreement",
        "ci",
        "compare",
        "estimate",
        "evaluate",
        "gate",
        "generate",
        "import",
        "judge",
        "lint",
        "push",
        "review",
        "run",
    ],
)
def test_commands_with_input_files_have_the_encoding_option(name):
    assert [param.name for param in main.get_command(None, name).params].count("encoding") == 1


def test_api_uses_the_charset_of_an_uploaded_part(api, project):
    upload = SimpleUploadedFile("a.csv", "id,output\na,ναι\n".encode("cp1253"), "text/csv; charset=cp1253")
    body = {"kind": "all", "run": "greek", "file": upload}
    api.post(f"/api/v1/projects/{project.slug}/imports/", body, format="multipart")
    assert project.runs.get().outputs.get().text == "ναι"
