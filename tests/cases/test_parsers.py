import json

import pytest

from cases.parsers import read_cases, read_outputs, read_run
from evalcore.tabular.source import InputSource
from tests.support.files import build_text_file, capture_error, get_problem_locations


def test_read_outputs_recognizes_common_headers_and_keeps_ids_as_text():
    [row] = read_outputs(build_text_file("ID;Question;Model Answer;Model\n007; Why? ; Because ;v1\n"))
    assert row[1:4] == ("007", "007", " Because ") and (row.input, row.system) == (" Why? ", "v1")


def test_read_outputs_accepts_empty_output_and_rejects_missing_output():
    assert read_outputs(InputSource("rows", [{"case_id": "a", "output": ""}]))[0].output == ""
    rows = [{"case_id": "a", "output": None}, {"output": "x"}, {"case_id": "c", "output_a": "x"}]
    assert get_problem_locations(capture_error(read_outputs, InputSource("rows", rows))) == [
        (1, "output"),
        (2, "case_id"),
        (3, "output_b"),
    ]


def test_read_outputs_reports_both_lines_of_duplicate_id():
    error = capture_error(read_outputs, build_text_file("case_id,output\na,x\nb,y\na,z\n"))
    assert get_problem_locations(error) == [(4, "case_id")] and "line 2" in str(error)


def test_read_outputs_derives_one_id_per_system():
    rows = read_outputs(build_text_file("case_id,system,output\na,v1,x\na,v2,y\n"))
    assert [row[1:3] for row in rows] == [("a:v1", "a"), ("a:v2", "a")]


def test_read_outputs_derives_ids_independent_of_row_order():
    for header, lines in (
        ("id,question,answer", ["1,Q,x", "1,Q,y", "2,R,x"]),
        ("question,answer", ["Q,x", "Q,y", "R,x"]),
    ):
        first, second = (read_outputs(build_text_file("\n".join([header, *order]))) for order in (lines, lines[::-1]))
        assert [row[1:] for row in first] == [row[1:] for row in reversed(second)]
        assert (len({row.output_id for row in first}), len({row.case_id for row in first})) == (3, 2)


def test_read_outputs_accepts_mixed_plain_and_titled_rows():
    plain, parts = read_outputs(build_text_file("case_id,output,title,body\na,x,,\nb,,,B\n"))
    assert (plain[3:6], parts[3:6]) == (("x", None, None), (None, "", "B"))


def test_read_cases_gives_same_result_for_csv_and_jsonl():
    case = {"id": "007", "brief": {"gate": "B12"}, "constraints": {"max_title_chars": 9, "required_phrases": ["B12"]}}
    sheet = 'ID,brief.gate,Max title chars,constraints.required_phrases\n007,B12,9,"[""B12""]"\n'
    assert read_cases(build_text_file(sheet)) == read_cases(build_text_file(json.dumps(case), "cases.jsonl"))


def test_read_cases_reports_each_invalid_case_when_checks_are_identical():
    bad = [{"type": "contain", "value": "x"}]
    rows = [{"id": "a"}, {"id": "a"}, {"id": "b", "assertions": bad}, {"id": "c", "assertions": bad}]
    error = capture_error(read_cases, InputSource("rows", rows))
    assert get_problem_locations(error) == [(2, "id"), (3, "assertions.0"), (4, "assertions.0")]


def test_read_cases_interns_only_checks_of_identical_type():
    rows = [{"id": n, "assertions": [{"type": "equals", "value": v}]} for n, v in enumerate([1, 1.0, 1])]
    cases = read_cases(InputSource("rows", rows))
    assert [case.assertions[0]["value"] for case in cases] == ["1", "1.0", "1"]
    assert cases[0].assertions is cases[2].assertions


def test_read_cases_rejects_misspelled_check_column_and_notes_unused_column():
    error = capture_error(read_cases, InputSource("rows", [{"id": "a", "asertions": [{"type": "json"}]}]))
    assert "did you mean assertions?" in str(error)
    read_cases(InputSource("rows", [{"id": "a", "owner": "x"}]), notices=(notices := []))
    assert notices == ["Columns not used: 'owner'."]


def test_read_run_parses_embedded_cases():
    row = {"case_id": "a", "output": "x", "split": "Holdout", "assertions": [{"type": "json"}]}
    [case], _ = read_run(InputSource("rows", [row]))
    assert (case.split, case.assertions[0]["type"]) == ("holdout", "json")
    assert read_run(InputSource("rows", [{"case_id": "a", "output": "x", "split": "train"}]))[0] is None


def test_read_cases_parses_plain_lists_unless_ambiguous():
    header = "id,brief.note,required_phrases,forbidden_phrases,allowed_numbers\n"
    [case] = read_cases(build_text_file(header + 'a,[VIP] guest,Gate B12,"free\nact now, or else","12, 308"\n'))
    assert case.brief == {"note": "[VIP] guest"}
    assert [list(map(str, entries)) for entries in case.constraints.values()] == [
        ["Gate B12"],
        ["free", "act now, or else"],
        ["12", "308"],
    ]
    assert "one entry or several" in str(capture_error(read_cases, build_text_file(header + 'a,,,"free, cheap",\n')))


def test_read_run_parses_constraint_columns():
    [case], _ = read_run(build_text_file("id,input,output,max_body_chars\na,Q,A,5\n"))
    assert case.constraints == {"max_body_chars": 5}


@pytest.mark.parametrize("headers", ["title,output", "body,answer", "text,summary"])
def test_read_run_excludes_source_column_from_output(headers):
    _, [row] = read_run(build_text_file(f"id,{headers}\na,Source,Output\n"), notices=(notices := []))
    assert (row.output, row.title, row.body) == ("Output", None, None)
    assert notices == [f"Columns not used: {headers.partition(',')[0]!r}."]


def test_read_cases_expands_scientific_notation():
    [case] = read_cases(build_text_file("id,max_body_chars,allowed_numbers\na,1.2E+02,2.5E+03\n"))
    assert case.constraints == {"max_body_chars": 120, "allowed_numbers": ["2500"]}
