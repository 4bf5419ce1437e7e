"""Realistic sheets with columns and rows that resemble scores but are not."""

import random

import pytest

from evalcore.formats.score_sheets import read_scores, read_sheet
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.layout import TableLayout
from tests.support.files import build_rubric, build_text_file, capture_error, get_problem_locations, read_labels

HELPFUL = RubricSpec.parse(build_rubric(helpful="1 2 3"))
with_and_without_rubric = pytest.mark.parametrize("spec", [HELPFUL, None])


def read_combined_sheet(text, spec=None, **layout):
    sheet = build_text_file(text)
    return read_scores(sheet, sheet, spec, TableLayout(**layout))


def build_sheet(headers):
    return f"id,{headers}\n" + "".join(f"o{n}" + f",{n}" * (headers.count(",") + 1) + "\n" for n in (1, 3, 2))


def list_sources(rows):
    return list(dict.fromkeys(row[3] for row in rows))


def list_criterion_sources(rows):
    return sorted({f"{row[2]}/{row[3]}" for row in rows})


@with_and_without_rubric
@pytest.mark.parametrize(
    "extra", ["#", "Item", "difficulty", "Reviewed", "Match?", "Human avg", "LLM agrees with human", "AI generated"]
)
def test_read_scores_ignores_metadata_and_formula_columns(extra, spec):
    scores = read_combined_sheet(build_sheet(f"Anna,Max,GPT-4,{extra}"), spec)
    assert (list_sources(scores.labels), list_sources(scores.judgments)) == (["Anna", "Max"], ["GPT-4"])
    assert f"sheet.csv: Columns not used: {extra!r}." in scores.notices


def simulate_sheet(**columns):
    """Return a CSV of 60 outputs. Each of `columns` maps an output's true level to a cell."""
    levels = random.Random(0).choices([1, 2, 3], k=60)
    rows = [[f"o{n}", *(str(cell(level)) for cell in columns.values())] for n, level in enumerate(levels)]
    return "\n".join(map(",".join, [["id", *columns], *rows]))


def make_noisy_rater(seed, accuracy=0.8):
    rng = random.Random(seed)
    return lambda level: level if rng.random() < accuracy else rng.randint(1, 3)


@with_and_without_rubric
@pytest.mark.parametrize("header", ["retries", "rater_age"])
def test_read_scores_rejects_an_uncorrelated_column_without_an_explicit_role(header, spec):
    people = ("Anna", "Bo") if header == "retries" else ("rater_anna", "rater_bo")
    text = simulate_sheet(
        **{
            header: make_noisy_rater(0, 0),
            people[0]: make_noisy_rater(1),
            people[1]: make_noisy_rater(2),
            "judge": make_noisy_rater(3, 0),
        }
    )
    assert get_problem_locations(capture_error(read_combined_sheet, text, spec)) == [(1, header)]
    assert list_sources(read_combined_sheet(text, spec, columns={header: "ignore"}).labels) == list(people)
    assert len(list_sources(read_combined_sheet(text, spec, columns={header: "human"}).labels)) == 3


def test_read_scores_accepts_uncorrelated_columns_with_rater_headers():
    text = simulate_sheet(
        rater_anna=make_noisy_rater(1, 0), rater_bo=make_noisy_rater(2, 0), judge=make_noisy_rater(3, 0)
    )
    assert list_sources(read_combined_sheet(text, HELPFUL).labels) == ["rater_anna", "rater_bo"]


def test_read_scores_rejects_a_correlated_column_of_another_magnitude():
    text = simulate_sheet(
        Anna=make_noisy_rater(1), Bo=make_noisy_rater(2), sentences=lambda level: level * 7, judge=make_noisy_rater(3)
    )
    assert get_problem_locations(capture_error(read_combined_sheet, text)) == [(1, "sentences")]


def test_read_scores_rejects_a_judge_name_among_raters():
    text = build_text_file("id,annotator,rating\na,ann,1\na,judge_a,2\n")
    assert "'judge_a' may name a judge" in str(capture_error(read_labels, text, HELPFUL))
    assert len(read_labels(text, HELPFUL, TableLayout(columns={"annotator": "rater"})).labels) == 2


def test_read_sheet_accepts_labels_only_and_preserves_rater_names():
    scores = read_sheet(build_text_file(build_sheet("helpful_rater_a,helpful_rater_b")), HELPFUL)
    assert (list_sources(scores.labels), len(scores.judgments)) == (["rater_a", "rater_b"], 0)


def test_read_scores_ignores_a_row_number_column():
    assert list_sources(
        read_combined_sheet("Nr,Anna,judge\n" + "".join(f"{n},{n % 2},{n % 2}\n" for n in range(1, 9))).labels
    ) == ["Anna"]


@with_and_without_rubric
def test_read_scores_uses_a_majority_column_when_no_rater_column_exists(spec):
    assert list_sources(read_combined_sheet(build_sheet("human_majority,judge"), spec).labels) == ["human_majority"]


@with_and_without_rubric
def test_read_scores_separates_model_and_human_headers(spec):
    scores = read_combined_sheet(build_sheet("Expert judge,Human 2,o3-mini,Gemma 2,Grok,LLM expert"), spec)
    assert list_sources(scores.labels) == ["Expert judge", "Human 2"]
    assert list_sources(scores.judgments) == ["o3-mini", "Gemma 2", "Grok", "LLM expert"]


@pytest.mark.parametrize(
    ("headers", "labels", "judgments"),
    [
        ("Wit - Anna,Pace - Anna,Wit - GPT4,Pace - GPT4", ["pace/Anna", "wit/Anna"], ["pace/GPT4", "wit/GPT4"]),
        ("human_clarity,human_tone,judge_tone", ["clarity/human", "tone/human"], ["tone/judge"]),
        ("human,judge_run1,judge_run2", ["quality/human"], ["quality/judge_run1", "quality/judge_run2"]),
    ],
)
def test_read_scores_infers_criteria_from_headers_without_a_rubric(headers, labels, judgments):
    scores = read_combined_sheet(build_sheet(headers))
    assert (list_criterion_sources(scores.labels), list_criterion_sources(scores.judgments)) == (labels, judgments)


@pytest.mark.parametrize("headers", ["human_helpful,judge_helpful,human_wit,judge_wit", "Anna,tone,judge"])
def test_read_scores_ignores_a_criterion_missing_from_the_rubric(headers):
    scores = read_combined_sheet(build_sheet(headers), HELPFUL)
    assert (len(scores.labels), len(scores.judgments)) == (3, 3)


@with_and_without_rubric
def test_read_scores_rejects_one_judge_column_for_two_criteria(spec):
    assert "'clarity'" in str(capture_error(read_combined_sheet, build_sheet("clarity,tone,judge"), spec))


@with_and_without_rubric
def test_read_scores_treats_evaluator_as_rater_when_a_judge_column_exists(spec):
    scores = read_combined_sheet("id,Evaluator,Rating,LLM Rating\na,Anna,1,2\nb,Ben,3,3\n", spec)
    assert (list_sources(scores.labels), list_sources(scores.judgments)) == (["Anna", "Ben"], ["LLM"])


def test_read_scores_treats_judge_column_as_scores_when_it_has_label_values():
    assert list_sources(
        read_combined_sheet("id,human,judge\na,on topic,off topic\nb,off topic,on topic\n").judgments
    ) == ["judge"]


def test_read_scores_matches_rater_names_case_insensitively():
    scores = read_labels(build_text_file("id,rater,score\na,anna,1\nb,Anna,2\nc,Anna,2\n"), HELPFUL)
    assert list_sources(scores.labels) == ["Anna"] and "sheet.csv: Read 'anna' as 'Anna'." in scores.notices


def test_read_scores_rejects_conflicting_labels_without_a_rater_column():
    text = "id,Email,human,judge\na,x@example.org,1,2\na,y@example.org,3,2\n"
    assert get_problem_locations(capture_error(read_combined_sheet, text, HELPFUL)) == [(3, "Email")]
    assert len(list_sources(read_combined_sheet(text, HELPFUL, columns={"Email": "rater"}).labels)) == 2


def test_read_scores_requires_a_role_for_an_ambiguous_error_column():
    text = "id,human,judge,Error\na,3,3,no\nb,1,1,wrong date\n"
    assert get_problem_locations(capture_error(read_combined_sheet, text, HELPFUL)) == [(3, "Error")]
    assert [row.score for row in read_combined_sheet(text, HELPFUL, columns={"Error": "note"}).judgments] == [3, 1]
    assert [row.score for row in read_combined_sheet(text, HELPFUL, columns={"Error": "error"}).judgments] == [3, None]


def test_read_scores_uses_a_unique_sample_column_as_the_id():
    assert [row.output_id for row in read_combined_sheet("Sample,human,judge\nS1,1,2\nS2,3,3\n").judgments] == [
        "S1",
        "S2",
    ]


def test_read_scores_rejects_an_unlabelled_average_row():
    assert get_problem_locations(
        capture_error(read_combined_sheet, "answer,human,judge\nx,1,1\ny,2,2\nz,2,3\n,1.67,2\n")
    ) == [(5, "human")]


def test_read_scores_infers_the_criterion_of_an_explicit_rater_column():
    rows = "".join(f"o{n}" + f",{n % 3 + 1}" * 5 + f",{n // 3 % 3 + 1}\n" for n in range(27))
    sheet = "id,fit_anna,fit_judge,tone_judge,tone_anna,tone_bo,tone_cy\n" + rows
    assert "field tone_cy: may be a person's scores" in str(capture_error(read_combined_sheet, sheet))
    labels = read_combined_sheet(sheet, columns={"tone_cy": "human"}).labels
    assert list_criterion_sources(labels) == ["fit/anna", "tone/anna", "tone/bo", "tone/cy"]
