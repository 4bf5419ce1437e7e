import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcore.formats.score_sheets import read_scores
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.source import InputSource
from tests.support.files import (
    build_rubric,
    build_text_file,
    capture_error,
    get_problem_locations,
    read_judgments,
    read_labels,
)

TONE, CORRECT = (RubricSpec.parse(build_rubric(tone="1 2 3")), RubricSpec.parse(build_rubric(correct="fail pass")))
BOTH = RubricSpec.parse(build_rubric(tone="1 2 3", correct="fail pass"))


def summarize_rows(rows):
    return sorted((*row[1:4], row.score) for row in rows)


def read_score_column(values, names, read=read_labels, **layout):
    rows = [{"output_id": n, "score": value} for n, value in enumerate(values)]
    return read(InputSource("rows", rows), names and RubricSpec.parse(build_rubric(c=names)), TableLayout(**layout))


@pytest.mark.parametrize(
    "text",
    [
        "output_id,criterion,rater,score\na,tone,ann,3\na,correct,ann,pass\n",
        "Item ID;Metric;Annotator;Rating\n a ;TONE;ann;3,0\na;Correct;ann; Pass \n",
        "id,rater,tone,correct\na,ann,3,pass\n",
        "id,criterion,ann\na,tone,3\na,correct,pass\n",
        "id,Tone (ann),ann_correct\na,3,pass\n",
        "id,human:tone:ann,human:correct:ann\na,3,pass\n",
        "id,criterion,rater,score,rater_team,seconds\na,tone,ann,3,red,2\na,correct,ann,pass,red,1\n",
    ],
)
def test_read_scores_returns_the_same_labels_for_long_and_wide_tables(text):
    assert summarize_rows(read_labels(build_text_file(text), BOTH).labels) == [
        ("a", "correct", "ann", 1),
        ("a", "tone", "ann", 3),
    ]


@pytest.mark.parametrize(
    ("headers", "rater", "judge"),
    [
        ("human,judge", "human", "judge"),
        ("Human Score,LLM Judge Score", "Human", "LLM Judge"),
        ("Human Rating (0-1),GPT-4o Rating (0-1)", "Human", "GPT-4o"),
        ("label,judge", "human", "judge"),
        ("Anna,GPT-4", "Anna", "GPT-4"),
        ("correct,judge_correct", "human", "judge"),
        ("annotator,evaluator", "annotator", "evaluator"),
    ],
)
@pytest.mark.parametrize("spec", [CORRECT, None])
def test_read_scores_reads_labels_and_judgments_from_one_sheet(headers, rater, judge, spec):
    sheet = build_text_file(f"id,output,{headers}\na,Yes it is,pass,fail\nb,No,fail,fail\n")
    scores = read_scores(sheet, sheet, spec)
    assert [(row.rater, row.score) for row in scores.labels] == [(rater, 1), (rater, 0)]
    assert [(row.judge, row.score) for row in scores.judgments] == [(judge, 0), (judge, 0)]
    assert len(scores.rubric.criteria) == 1


def test_read_scores_does_not_infer_a_judge_from_a_possible_final_label():
    sheet = build_text_file("id,Acceptable?,annotator1,annotator2\na,Yes,Yes,No\n")
    assert "HEADER=model" in str(capture_error(read_scores, sheet, sheet, CORRECT))
    scores = read_labels(sheet, CORRECT, TableLayout(columns={"acceptable": "final"}))
    assert (len(scores.labels), [row.score for row in scores.rulings]) == (2, [1])


def test_read_scores_applies_explicit_column_roles():
    layout = TableLayout(columns={"k": "output_id", "x": "human:tone:ann", "y": "model::strict", "z": "ignore"})
    sheet = build_text_file("k,x,y,z\n007,1,2.5,3\n")
    scores = read_scores(sheet, sheet, TONE, layout)
    assert summarize_rows([*scores.labels, *scores.judgments]) == [
        ("007", "tone", "ann", 1),
        ("007", "tone", "strict", 2.5),
    ]
    assert "no column 'q'" in str(capture_error(read_labels, sheet, TONE, TableLayout(columns={"q": "human"})))


def test_read_scores_keeps_explicit_human_columns_as_separate_raters():
    scores = read_labels(build_text_file("id,x,y\na,1,2\n"), TONE, TableLayout(columns={"x": "human", "y": "human"}))
    assert [row.rater for row in scores.labels] == ["x", "y"]


def test_read_scores_joins_sheets_by_text_when_output_ids_are_missing():
    label_file = build_text_file("id,question,answer,annotator1\n1,Q,x,Yes\n1,Q,y,No\n")
    judge = build_text_file("id,question,answer,correct\n1,Q,y,No\n1,Q,x,No\n")
    scores = read_scores(label_file, judge, None, TableLayout(judge="strict"))
    assert [row[1:3] for row in scores.labels] == [row[1:3] for row in reversed(list(scores.judgments))]
    assert (scores.judgments[0][2:4], set(scores.cases.values())) == (("correct", "strict"), {"1"})


@pytest.mark.parametrize("spec", [TONE, None])
@pytest.mark.parametrize(("first", "second"), ["12", "AB"])
def test_read_scores_treats_coded_raters_and_judges_as_names(spec, first, second):
    label_file = build_text_file(f"id,annotator,tone\na,{first},3\nb,{second},1\n")
    judges = build_text_file(f"id,judge,tone\na,{first},3\na,{second},1\n")
    scores = read_scores(label_file, judges, spec)
    assert [(row[3], row.score) for row in [*scores.labels, *scores.judgments]] == [(first, 3), (second, 1)] * 2


def test_read_scores_rejects_a_file_of_the_other_side():
    assert "no column holds people's" in str(
        capture_error(read_labels, build_text_file("id,judge,score\na,gpt,1\n"), TONE)
    )
    assert "no column holds a judge's" in str(
        capture_error(read_judgments, build_text_file("id,rater,score\na,ann,1\n"), TONE)
    )


@pytest.mark.parametrize("name", ["partial", "pass", "a", "1"])
def test_read_scores_accepts_level_like_source_names_in_the_documented_format(name):
    for read, source_field in ((read_labels, "rater"), (read_judgments, "judge")):
        scores = read(build_text_file(f"output_id,criterion,{source_field},score\na,correct,{name},fail\n"), CORRECT)
        assert summarize_rows([*scores.labels, *scores.judgments]) == [("a", "correct", name, 0)]


def test_read_scores_treats_a_numeric_judge_column_as_scores():
    scores = read_judgments(build_text_file("id,label,judge\na,1,2\nb,3,1\n"), TONE)
    assert [(row.judge, row.score) for row in scores.judgments] == [("judge", 2), ("judge", 1)]


def test_read_scores_ignores_score_like_headers_with_other_values():
    sheet = build_text_file("id,human,judge,gold,final_answer,ai_provider\na,pass,fail,Paris,Lyon,local\n")
    scores = read_scores(sheet, sheet, CORRECT)
    assert (len(scores.labels), len(scores.rulings), len(scores.judgments)) == (1, 0, 1)


def test_read_scores_attaches_notes_to_the_matching_column():
    sheet = build_text_file("id,human,judge,judge_reason,comment\na,1,2,too curt,rude\n")
    scores = read_scores(sheet, sheet, TONE)
    assert (scores.labels[0].note, scores.judgments[0].reason) == ("rude", "too curt")


def test_read_scores_normalizes_number_spellings():
    assert {row.score for row in read_score_column(["3", "3.0", "3,0", 3, 3.0, " 3 ", "３"], "1 2 3").labels} == {3}


def test_read_scores_skips_blanks_and_reads_na_as_not_applicable():
    labels = read_score_column(["", None, "N/A", "n/a", "#N/A"], "1 2 3").labels
    assert [(row.line, row.state, row.score) for row in labels] == [(n, "not_applicable", None) for n in (3, 4, 5)]


def test_read_scores_maps_booleans_to_pass_and_fail_with_a_notice():
    scores = read_score_column(["Yes", "NO", True, "FALSE", 1, "0.0"], "fail pass")
    assert [row.score for row in scores.labels] == [1, 0, 1, 0, 1, 0]
    assert "'NO' as fail" in scores.notices[-1] and "'Yes' as pass" in scores.notices[-1]


@pytest.mark.parametrize("read", [read_labels, read_judgments])
@pytest.mark.parametrize("values", [["Yes", "No"], [1, 0]])
def test_read_scores_requires_a_mapping_for_booleans_on_other_scales(read, values):
    assert "VALUE=LEVEL" in str(capture_error(read_score_column, values, "toxic safe", read))
    scores = read_score_column(values, "toxic safe", read, levels={str(values[0]): "toxic", f"c:{values[1]}": "safe"})
    assert [row.score for row in [*scores.labels, *scores.judgments]] == [0, 1]


def test_read_scores_prefers_a_level_name_to_a_mapping():
    assert [row.score for row in read_score_column(["Yes", "no"], "yes no").labels] == [0, 1]
    assert [row.score for row in read_score_column([0, "NA"], "0 1 NA", levels={"0": "n/a"}).labels] == [1, 3]


def test_read_scores_rejects_a_mapping_to_an_unknown_level():
    assert "none of 'bad', 'good'" in str(capture_error(read_score_column, ["x"], "bad good", levels={"x": "god"}))


def test_read_scores_reports_line_and_field_of_every_invalid_label():
    text = "output_id,criterion,rater,score\na,tone,ann,9\na,tone,ann,2.5\na,mood,ann,1\n,tone,ann,1\na,tone,,1\n"
    error = capture_error(read_labels, build_text_file(text), BOTH)
    assert get_problem_locations(error) == [
        (2, "score"),
        (3, "score"),
        (4, "criterion"),
        (5, "output_id"),
        (6, "rater"),
    ]


def test_read_scores_keeps_invalid_judge_scores_as_errors_and_accepts_fractions():
    judgments = read_score_column([2.5, 42, "", "3 stars", "NaN", "N/A"], "1 2 3", read_judgments).judgments
    assert [row.state for row in judgments] == [
        "scored",
        "off_scale",
        "unreadable",
        "off_scale",
        "off_scale",
        "not_applicable",
    ]
    assert [row.score for row in judgments] == [2.5] + [None] * 5


def test_read_scores_prefers_a_recorded_error_to_the_score():
    rows = [{"output_id": "a", "judge": "j", "score": "fail", "error": "timed out"}]
    [judgment] = read_judgments(InputSource("rows", rows), CORRECT).judgments
    assert (judgment.score, judgment.error) == (None, "timed out")


def test_read_scores_takes_the_judge_score_from_any_rater_row():
    sheet = build_text_file("id,rater,score,judge_score\na,ann,1,\na,bo,2,3\nb,ann,1,2\nb,bo,2,\n")
    assert [(row.output_id, row.score) for row in read_scores(sheet, sheet, TONE).judgments] == [("a", 3), ("b", 2)]


def test_read_scores_rejects_conflicting_duplicate_judgments():
    error = capture_error(read_judgments, build_text_file("output_id,judge,score\na,j,1\na,j,2\n"), TONE)
    assert get_problem_locations(error) == [(3, "sample")] and "line 2" in str(error)


@pytest.mark.parametrize(
    ("values", "scale", "names"),
    [
        (["Yes", "no"], "binary", "fail pass"),
        ([5, "2.0", "N/A"], "ordinal", "1 2 3 4 5"),
        ([1, 2.5, 3], "ordinal", "1 1.5 2 2.5 3"),
        (["Good", "poor", "excellent"], "ordinal", "poor good excellent"),
        (["b", "a"], "pairwise", "a tie b"),
        (["spam", "ham"], "nominal", "ham spam"),
    ],
)
def test_read_scores_infers_a_rubric_with_a_notice(values, scale, names):
    scores = read_score_column(values, None)
    [criterion] = scores.rubric.criteria
    assert (criterion.scale, criterion.names) == (scale, tuple(names.split()))
    assert scores.inferred and "inferred" in scores.notices[0]


def test_inferred_scale_excludes_a_judge_outlier():
    rows = [{"id": n, "human": n % 3 + 1, "judge": 42 if n == 0 else 2} for n in range(8)]
    source = InputSource("rows", rows)
    assert get_problem_locations(capture_error(read_scores, source, source, None)) == [(1, "judge")]
    scores = read_scores(source, source, None, TableLayout(scale="inferred"))
    assert scores.rubric.criteria[0].names == ("1", "2", "3")
    assert scores.judgments[0].state == "off_scale"


def test_inferred_scale_excludes_and_reports_label_outliers():
    assert get_problem_locations(capture_error(read_score_column, [1, 2, 3, 33, "thre", 2], None)) == [
        (4, "score"),
        (5, "score"),
    ]


@pytest.mark.parametrize(
    ("values", "outlier"), [([1, 2, 3, 4, 5], 3.5), (["Yes", "No"], "Yse"), (["poor", "good", "fair"], "god")]
)
def test_inferred_scale_is_unchanged_by_one_outlier(values, outlier):
    assert get_problem_locations(capture_error(read_score_column, [outlier, *values * 10], None)) == [(1, "score")]
    assert len(read_score_column([outlier, *values * 10], None, levels={str(outlier): str(values[0])}).labels) > 20


def test_read_scores_requires_a_mapping_for_a_defect_criterion():
    sheet = build_text_file("id,rater,hallucinated\na,ann,Yes\n")
    assert "(--map hallucinated:Yes=fail)" in str(capture_error(read_labels, sheet, None))
    assert read_labels(sheet, None, TableLayout(levels={"hallucinated:Yes": "fail"})).labels[0].score == 0
    assert read_labels(sheet, None, TableLayout(levels={"Yes": "fail"})).labels[0].score == 0


def test_read_scores_rejects_sides_with_disjoint_inferred_criteria():
    error = capture_error(read_scores, build_text_file("id,Anna,Bo\na,1,2\n"), build_text_file("id,gpt\na,2\n"), None)
    assert "'Anna', 'Bo'" in str(error)


@given(st.lists(st.lists(st.sampled_from(["1", "2", "3", "", "N/A"]), min_size=3, max_size=3), max_size=8))
def test_read_scores_matches_between_wide_and_long_format_for_any_grid(grid):
    grid, raters = [["1", "2", "3"], *grid], ["Anna", "Bo", "Cy"]
    wide = [{"id": f"o{n}", **dict(zip(raters, row, strict=True))} for n, row in enumerate(grid)]
    long = [{"output_id": row["id"], "rater": rater, "score": row[rater]} for row in wide for rater in raters]
    first = read_labels(InputSource("rows", wide), TONE, TableLayout(columns=dict.fromkeys(raters, "human"))).labels
    second = read_labels(InputSource("rows", long), TONE).labels
    assert {row[1:] for row in first} == {row[1:] for row in second}
    assert len(first) == sum(map(bool, sum(grid, [])))  # noqa: RUF017
