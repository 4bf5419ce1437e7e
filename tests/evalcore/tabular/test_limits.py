import io
import json
import zipfile

import pytest

from evalcore.errors import TooLargeError
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular import limits
from evalcore.tabular.documents import read_document, read_spec
from evalcore.tabular.readers import read_table
from evalcore.tabular.source import InputSource
from tests.support.files import build_text_file, build_workbook, capture_error, get_problem_locations


def test_read_document_keeps_yaml_words_dates_and_padded_ids_as_strings():
    document = read_document(build_text_file("a: [Yes, no, on, 007, 2026-01-02, 3, true, 0.5]", "a.yaml"))
    assert document == {"a": ["Yes", "no", "on", "007", "2026-01-02", 3, True, 0.5]}


def test_read_spec_reports_the_line_of_each_problem():
    text = "name: x\ncriteria:\n  - id: a\n    question: q\n    scale: binary\n    levls: []\n"
    error = capture_error(read_spec, build_text_file(text, "a.yaml"), RubricSpec)
    assert get_problem_locations(error) == [(3, "criteria.0.levels"), (6, "criteria.0.levls")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\na: 2", "duplicate key"),
        ("a: !!python/name:len", "not valid YAML"),
        ("a: !!binary aGk=", "not supported"),
        ("a:\xa01\nb: 2", "line 1 has a no-break space"),
        ("a: .inf", "not a finite number"),
        ('a: "\\0"', "NUL"),
        ("a: &a [*a]", "nested"),
        ("[" * 5000 + "]" * 5000, "nested"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases"),
    ],
    ids=lambda value: value[:20],
)
def test_read_document_rejects_unstorable_yaml(text, cause):
    assert cause in str(capture_error(read_document, build_text_file(text, "a.yaml")))


@pytest.mark.parametrize("depth", [60, 100_000])
def test_read_table_rejects_deeply_nested_json(depth):
    text = '{"id": "a", "assertions": ' + "[" * depth + "]" * depth + "}"
    assert "nested more than 50" in str(capture_error(read_table, build_text_file(text, "a.jsonl")))


def test_read_table_rejects_an_oversized_field():
    long = "x" * (limits.MAX_FIELD_CHARS + 1)
    for source in (
        build_text_file(f"id,output\na,{long}"),
        build_text_file("\n" + json.dumps({"output": long}), "a.jsonl"),
    ):
        [problem] = capture_error(read_table, source).problems
        assert problem.line == 2 and "1,000,000 characters" in problem.message


def test_read_table_limits_row_and_column_counts(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1500)
    for source in (build_text_file("id,output\n" + "a,b\n" * 1501), InputSource("rows", [{"id": 1}] * 1501)):
        assert "1,500 rows" in str(capture_error(read_table, source))
    assert "2,000 columns" in str(capture_error(read_table, InputSource("rows", [{f"k{n}": 1 for n in range(2001)}])))


@pytest.mark.parametrize(
    ("name", "prefix", "unit", "count", "limit"),
    [
        ("a.csv", "id,output\na,b\n", ",", 20_000_001, "20,000,000 cells"),
        ("a.csv", "id,output\na,b\n", ",", 5_000, "2,000 columns"),
        ("a.csv", "id,output\na,b\n", "\n", 3_000_000, "empty rows"),
        ("a.jsonl", '{"id": "a"}\n', "\n", 3_000_000, "empty rows"),
    ],
)
def test_read_table_applies_limits_to_empty_cells_and_rows(name, prefix, unit, count, limit):
    error = capture_error(read_table, build_text_file(prefix + unit * count, name))
    assert isinstance(error, TooLargeError) and limit in str(error)


def test_read_table_does_not_count_quoted_separators_as_cells(monkeypatch):
    monkeypatch.setattr("evalcore.tabular.delimited.MAX_CELLS", 10)
    assert read_table(build_text_file('id,output\na,"say ""x""' + "," * 50 + '"\n')).lines == [2]


def test_from_path_rejects_an_oversized_file_before_reading(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    assert isinstance(capture_error(InputSource.from_path, tmp_path / "big.csv"), TooLargeError)


def test_read_table_caps_the_problem_count():
    error = capture_error(read_table, build_text_file("{\n" * 500, "a.jsonl"))
    assert len(error.problems) == 51 and "first 50" in error.problems[-1].message


def test_read_table_rejects_a_workbook_with_an_oversized_cell_range():
    workbook = build_workbook(lambda workbook: workbook["data"].cell(1_000_000, 16_000, "x"), data=[["id"], ["a"]])
    assert "cells between" in str(capture_error(read_table, workbook))


def test_read_table_rejects_a_workbook_over_the_unpacked_size_limit(monkeypatch):
    monkeypatch.setattr("evalcore.tabular.workbooks.MAX_UNPACKED_BYTES", 100_000)
    repeated = build_workbook(data=[["id", "output"], *(["a", "x" * 20_000] for _ in range(10))])
    assert len(repeated.data) < 10_000
    assert "when unpacked" in str(capture_error(read_table, repeated))


def test_read_table_identifies_unsupported_binary_formats():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", "")
    assert "not an .xlsx" in str(capture_error(read_table, InputSource("a.ods", data.getvalue())))
    assert "old or password" in str(capture_error(read_table, InputSource("a.xls", b"\xd0\xcf\x11\xe0rest")))
    assert "not a workbook" in str(capture_error(read_table, InputSource("a.xlsx", build_workbook(a=[[1]]).data[:900])))
