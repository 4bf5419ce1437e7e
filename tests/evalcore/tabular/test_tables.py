import csv
import io
import json
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcore.errors import EvalsiteError
from evalcore.tabular.decoding import decode_text
from evalcore.tabular.readers import read_table
from evalcore.tabular.source import InputSource
from evalcore.tabular.writers import write_csv, write_jsonl
from ingestion.exports.score_rows import JUDGMENT_HEADERS
from tests.support.files import build_text_file, build_workbook, capture_error, get_problem_locations

CLEAN = 'output_id,rater,score\n007,Zoë,3\n008,"Lee, Jo",4\n'
CELLS = {"output_id": ["007", "008"], "rater": ["Zoë", "Lee, Jo"], "score": ["3", "4"]}
storable_texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_read_table_returns_the_same_cells_in_each_encoding(encoding):
    assert read_table(build_text_file(CLEAN, encoding=encoding)).columns == CELLS


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN.replace("\n", "\r\n"), [2, 3]),
        (CLEAN.replace("\n", "\r"), [2, 3]),
        ("output_id;rater;score\n007;Zoë;3\n008;Lee, Jo;4\n", [2, 3]),
        ("output_id\trater\tscore\n007\tZoë\t3\n008\tLee, Jo\t4", [2, 3]),
        ('output_id, rater, score\n007, Zoë, 3\n008, "Lee, Jo", 4\n', [2, 3]),
        ('The "March review, final\n\n' + CLEAN, [4, 5]),
        ("Exported by,Zoë\nScore,all\n" + CLEAN, [4, 5]),
        ("sep=,\n" + CLEAN, [3, 4]),
        (CLEAN.replace("3\n", "3\n,,\n  \n") + ",,\n", [2, 5]),
        (CLEAN.replace("\n", ",\n"), [2, 3]),
        (CLEAN.replace("3\n", "3\noutput_id,rater,score\n"), [2, 4]),
        (CLEAN + "Average,,3.5\n", [2, 3]),
        (CLEAN + "Mean score,,3.5\nPass rate:,,50%\n", [2, 3]),
    ],
)
def test_read_table_returns_the_same_cells_and_source_lines_in_each_dialect(text, lines):
    table = read_table(build_text_file(text))
    assert (table.columns, table.lines) == (CELLS, lines)


def test_read_table_reports_skipped_lines():
    assert read_table(build_text_file("March\n" + CLEAN + "Total,,7\n")).notices == [
        "Line 5 is a totals row and was skipped.",
        "The header is on line 2; the text above it was skipped.",
    ]


@pytest.mark.parametrize("text", ["id,output\nproduct,12\nsum,7\n", "metric,id,score\nagreement,1,4\nagreement,2,5\n"])
def test_read_table_keeps_a_data_row_that_resembles_totals(text):
    assert read_table(build_text_file(text)).lines == [2, 3]


@pytest.mark.parametrize(
    ("encoding", "cell", "name"),
    [
        ("cp1252", "It’s on the van – see you at the café", "Windows-1252"),
        ("cp1251", "Ваша посылка уже в пути и прибудет в понедельник", "Windows-1251"),
        ("cp1250", "Twoja przesyłka jest już w drodze i dotrze w poniedziałek", "Windows-1250"),
        ("cp932", "お荷物は配達中です。月曜日に届く予定です。", "Shift-JIS"),
        ("gbk", "您的包裹正在派送中，预计星期一到达。", "GBK"),
    ],
)
def test_read_table_detects_and_reports_a_legacy_encoding(encoding, cell, name):
    late_text = "id,output\n" + "a,It is on its way.\n" * 20_000 + f"b,{cell}\n"
    assert build_text_file(late_text, encoding=encoding).convert_to_utf8(encoding).data.decode() == late_text
    table = read_table(build_text_file(f"id,output\na,It is on its way.\nb,{cell}\n", encoding=encoding))
    assert table.columns["output"][-1] == cell and name in table.notices[0]
    assert not read_table(build_text_file(CLEAN)).notices


@pytest.mark.parametrize(("rater", "encoding"), [("Аня", "cp1251"), ("José", "cp1252"), ("Müller", "cp1252")])
def test_read_table_decodes_a_repeated_name_in_a_legacy_encoding(rater, encoding):
    text = "id,rater\n" + "".join(f"c{n},{rater}\n" for n in range(30))
    assert set(read_table(build_text_file(text, encoding=encoding)).columns["rater"]) == {rater}


def test_convert_to_utf8_reports_the_line_of_the_first_invalid_byte():
    data = b"id,output\nb,It\x92s late\n" + "a,It’s ready\n".encode() * 3
    [problem] = capture_error(InputSource("a.csv", data).convert_to_utf8, "utf-8").problems
    assert problem.line == 2 and "save it as UTF-8" in problem.message


def test_read_table_keeps_tsv_rows_when_quotes_are_unbalanced():
    table = read_table(build_text_file('id\toutput\tscore\na\t"Cut off\t1\nb\tfine\t2\nc\t12"\t3\n', "a.tsv"))
    assert table.columns["output"] == ['"Cut off', "fine", '12"']


def test_read_table_counts_line_breaks_inside_cells():
    table = read_table(build_text_file('id,output\na,"one\r\ntwo"\nb,three\n'))
    assert (table.lines, table.columns["output"]) == ([2, 4], ["one\r\ntwo", "three"])


def test_read_table_keeps_quotes_in_unquoted_tsv():
    assert read_table(build_text_file('id\toutput\na\t"Yes" he said\n', "a.tsv")).columns["output"] == ['"Yes" he said']


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('id,output\na,ok\nb,"never closed\nc,ok\n', 3, "quote"),
        ("id,output\n" + 'a,"one\r\ntwo"\n' * 250 + 'b,"never closed\n', 502, "quote"),
        ("id,output\na,ok\nb,one,too many\n", 3, "has 3 fields"),
        ("```csv\nid,output\na,b\n```", 1, "code fence"),
        ("id,output\n", None, "no rows"),
        (" \n", None, "is empty"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_read_table_reports_line_and_cause_when_csv_is_malformed(text, line, cause):
    [problem] = capture_error(read_table, build_text_file(text)).problems
    assert problem.line == line and cause in problem.message


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('{"id": "a"}\n\n{"id": "b"}\n', [1, 3]),
        ('[\n {"id":\n "a"},\n {"id": "b"}\n]', [2, 4]),
        ('{\n "version": 1,\n "cases": [\n  {"id": "a"},\n  {"id": "b"}]}', [4, 5]),
    ],
)
def test_read_table_returns_line_numbers_of_json_records(text, lines):
    table = read_table(build_text_file(text, "rows.json"))
    assert (table.columns, table.lines) == ({"id": ["a", "b"]}, lines)


def test_read_table_reports_every_invalid_jsonl_line():
    text = '{"id": 1}\n{"id": \n[1]\n{"id": "\\u0000"}\n{"id": 5, "brief": {"x": ["\\ud800"]}}\n'
    error = capture_error(read_table, build_text_file(text, "rows.jsonl"))
    assert get_problem_locations(error) == [(2, None), (3, None), (4, "id"), (5, "brief.x.0")]


def test_read_table_rejects_a_truncated_json_array():
    assert "not valid JSON" in str(capture_error(read_table, build_text_file('[{"id": 1},\n{"id": 2}', "rows.json")))


def test_read_table_reads_a_workbook_like_its_csv():
    rows = [[], [None, "March"], [None, *CELLS], [None, "007", "Zoë", 3], [], [None, "008", "Lee, Jo", 4.0]]
    table = read_table(build_workbook(notes=[["Read me first"]], data=rows))
    assert (table.columns, table.lines) == (CELLS, [4, 6])
    assert "Read the sheet 'data', and not 'notes'." in table.notices


@pytest.mark.parametrize(
    ("saved", "cell"),
    [
        (b"><f>1+2</f><v/>", None),
        (b"><f>1+2</f><v>0</v>", None),
        (b"><f>1+2</f><v>3</v>", "3"),
        (b' t="str"><f>""</f><v></v>', ""),
    ],
)
def test_read_table_requires_a_cached_formula_result(saved, cell):
    workbook = build_workbook(notes=[["=1"]], data=[["id", "score"], ["a", "=1+2"]])
    with zipfile.ZipFile(io.BytesIO(workbook.data)) as old, zipfile.ZipFile(data := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"><f>1\+2</f>.*?(?=</c>)", saved, old.read(name)))
    source = InputSource("a.xlsx", data.getvalue())
    if cell is None:
        assert "line 2: the formula in B2 has no saved result" in str(capture_error(read_table, source))
    else:
        assert read_table(source).columns["score"] == [cell]


def test_read_table_selects_a_sheet_by_name():
    workbook = build_workbook(one=[["id", "output"], ["a", "x"]], two=[["id", "output"], ["b", True]])
    assert read_table(workbook, "Two").columns == {"id": ["b"], "output": ["TRUE"]}
    assert "'one', 'two'" in str(capture_error(read_table, workbook, "three"))


def test_read_table_repeats_vertically_merged_cells():
    rows = [[None, "id", "rater"], [None, "a", "x"], [None, None, "y"], [None, None, "z"]]
    workbook = build_workbook(lambda workbook: workbook["data"].merge_cells("B2:B3"), data=rows)
    assert read_table(workbook).columns["id"] == ["a", "a", ""]


@given(
    storable_texts.filter(lambda text: text.strip() and text[0] != "\ufeff"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_decode_text_round_trips_unicode(text, encoding):
    assert decode_text(f"id{text}".encode(encoding), "a") == f"id{text}"


@given(st.lists(st.one_of(storable_texts, st.text("=+-@'\t\r\n\", 1")), min_size=1, max_size=8))
def test_writers_round_trip_text(texts):
    rows = [[text if h == "reason" else f"{h}-{n}" for h in JUDGMENT_HEADERS] for n, text in enumerate(texts)]
    for write, name in ((write_csv, "a.csv"), (write_jsonl, "a.jsonl")):
        data = b"".join(write(JUDGMENT_HEADERS, [rows[:3], rows[3:]]))
        assert read_table(InputSource(name, data)).columns["reason"] == texts


def test_read_table_keeps_apostrophes_when_file_is_not_an_export():
    table = read_table(build_text_file("id,output\na,'-ish' is a suffix\nb,'@home'\n"))
    assert table.columns["output"] == ["'-ish' is a suffix", "'@home'"]


@given(st.lists(storable_texts, min_size=1, max_size=5), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]))
def test_read_table_returns_the_physical_line_of_each_row(texts, separator, ending):
    writer = csv.writer(out := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_ALL)
    writer.writerows([("id", "output"), *((f"row-{n}", "x" + text) for n, text in enumerate(texts))])
    table = read_table(build_text_file(out.getvalue()))
    physical_lines = out.getvalue().encode().splitlines()
    assert [physical_lines[line - 1][:6] for line in table.lines] == [f'"row-{n}'.encode() for n in range(len(texts))]


@given(st.one_of(st.binary(), st.text('[]{}",:;\n\tid01 ').map(str.encode)), st.sampled_from(["csv", "json", "yaml"]))
def test_read_table_returns_a_table_or_input_error_for_any_bytes(data, suffix):
    try:
        table = read_table(InputSource(f"a.{suffix}", data))
    except EvalsiteError as error:
        assert error.problems[0].file == f"a.{suffix}"
    else:
        assert all(len(cells) == len(table.lines) for cells in table.columns.values())


def test_write_csv_escapes_formulas_but_not_negative_numbers():
    cells = ["=1+1", "+1", "-x", "@a", "\t=1", "-3", "-0.5", -2, True, ["é"], None]
    data = b"".join(write_csv(["=h"], [[cells]]))
    assert data.startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(io.StringIO(data.decode("utf-8-sig")))) == [
        ["'=h"],
        ["'=1+1", "'+1", "'-x", "'@a", "'\t=1", "-3", "-0.5", "-2", "true", '["é"]', ""],
    ]


def test_write_jsonl_escapes_unicode_line_separators():
    [line] = b"".join(write_jsonl(["text"], [[["a\u2028b\x85"]]])).decode().splitlines()
    assert json.loads(line) == {"text": "a\u2028b\x85"}
