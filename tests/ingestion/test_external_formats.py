import json

import pytest

from cases.checks.grading import grade_output
from cases.parsers import read_cases, read_run
from evalcore.tabular.source import InputSource
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.models import Judgment
from labeling.models import Label
from tests.support.files import build_text_file, capture_error, read_judgments, read_labels


def build_json_file(value):
    return build_text_file(json.dumps(value), "tool.json")


def build_annotation(rater, rating, **extra):
    result = [
        {"from_name": "tone", "type": "rating", "value": {"rating": rating}},
        {"from_name": "comment", "type": "textarea", "value": {"text": ["warm"]}},
        {"from_name": "names", "type": "labels", "value": {"start": 0, "end": 2, "labels": ["x"]}},
    ]
    return {"completed_by": rater, "result": result} | extra


def test_label_studio_reports_skips_and_regions_and_marks_prefilled_labels_not_blind():
    annotations = [
        build_annotation(2, 4),
        build_annotation({"id": 3}, 5, parent_prediction=9),
        build_annotation(4, 1, was_cancelled=True),
    ]
    scores = read_labels(build_json_file([{"id": 1, "data": {"output": "Hi"}, "annotations": annotations}]), None)
    assert [(r.rater, r.score, r.note, r.blind) for r in scores.labels] == [
        ("2", 4, "warm", True),
        ("3", 5, "warm", False),
    ]
    assert "marked regions in names (2), skipped annotations (1)" in scores.notices[-1]


def test_label_studio_csv_unwraps_ratings_and_sorts_by_time():
    text = "annotation_id,annotator,created_at,id,tone,lead_time\n"
    text += '9,2,2026-02,1,"[{""rating"":4}]"\n8,2,2026-01,1,"[{""rating"":2}]"\n'
    assert [(row.line, row.score) for row in read_labels(build_text_file(text), None).labels] == [(3, 2), (2, 4)]


def build_promptfoo_result(test_index, passed, reason, output="Hi", **grade):
    llm_assertion = {"type": "llm-rubric", "value": "Is it polite?", "provider": "grader"}
    return {
        "testIdx": test_index,
        "provider": {"id": "echo"},
        "response": {"output": output},
        "error": None if passed else reason,
        "testCase": {"vars": {"name": "Bo"}, "assert": [llm_assertion]},
        "gradingResult": {"componentResults": [{"pass": passed, "reason": reason, "assertion": llm_assertion} | grade]},
    }


def test_promptfoo_grader_failure_is_a_judge_error():
    results = [
        build_promptfoo_result(0, True, "polite"),
        build_promptfoo_result(1, False, "rude"),
        build_promptfoo_result(2, False, "broke", metadata={"graderError": True}),
        build_promptfoo_result(3, False, "Could not extract JSON from llm-rubric response"),
        build_promptfoo_result(4, False, "provider down", output=None),
    ]
    file = build_json_file({"evalId": "x", "results": {"results": results}})
    scores = read_judgments(file, None)
    assert [(row.state, row.score) for row in scores.judgments] == [
        ("scored", 1),
        ("scored", 0),
        ("failed", None),
        ("failed", None),
    ]
    assert scores.rubric.criteria[0].question == "Is it polite?"
    assert [row.error for row in read_run(file)[1]] == ["", "", "", "", "provider down"]
    assert "contains no labels" in str(capture_error(read_labels, file, None))


@pytest.mark.parametrize(
    ("expected", "passes", "fails"),
    [
        ("contains: Bo", "Hi Bo", "hi bo"),
        ("icontains: {{name}}", "hi bo", "hi"),
        ("not-icontains: bo", "hi", "BO"),
        ("regex: ^H", "Hi", "hi"),
        ('"contains-any: a.b, c"', "c", "axb"),
        ('"contains-all: a, c"', "ca", "a"),
        ("starts-with: Hi", "Hi Bo", "Bo\nHi"),
        ("is-json", "{}", "{"),
        ("Note: exactly this", "Note: exactly this", "exactly this"),
    ],
)
def test_promptfoo_assertions_keep_their_meaning(expected, passes, fails):
    [case] = read_cases(build_text_file(f"name,__expected\nBo,{expected}\n"))
    assert [all(check.passed for check in grade_output(case, text)) for text in (passes, fails)] == [True, False]


def test_promptfoo_code_assertions_are_reported_as_unsupported():
    sheet = "name,__expected1,__expected2,__expected3\nBo,javascript: 1,similar(0.8): hi,grade: Is it kind?\n"
    [case] = read_cases(build_text_file(sheet), notices=(notices := []))
    assert case.assertions == [{"type": "judge", "value": "Is it kind?"}]
    assert notices == ["Not supported, and left out: javascript (1), similar (1)."]


def test_promptfoo_config_reads_sibling_files_only_from_a_path(tmp_path):
    (tmp_path / "tests.csv").write_text("name\nBo\n")
    config = tmp_path / "config.yaml"
    config.write_text("defaultTest: {assert: [{type: is-json}]}\ntests: file://tests.csv\n")
    [case] = read_cases(InputSource.from_path(config))
    assert (case.brief, case.assertions[0]["type"]) == ({"name": "Bo"}, "json")
    assert "refers to the file" in str(capture_error(read_cases, InputSource(str(config), config.read_bytes())))
    config.write_text("prompts: []\ntests: file://../tests.csv\n")
    assert "outside its directory" in str(capture_error(read_cases, InputSource.from_path(config)))


def test_eval_lab_import_includes_checks_verdicts_and_errors(access):
    checks = [{"id": "a1", "type": "max_words", "value": "1"}, {"id": "a2", "type": "judge", "value": "is kind"}]
    run = {
        "id": "r1",
        "model": "demo",
        "variants": [{"id": "v1", "name": "Plain"}, {"id": "v2", "name": "Warm"}],
        "cases": [{"id": "c1", "input": "Greet", "assertions": checks}],
        "cells": [
            {"variantId": "v1", "caseId": "c1", "output": "Hi", "results": [{"assertionId": "a2", "pass": False}]},
            {"variantId": "v2", "caseId": "c1", "output": "", "results": [], "error": "timeout"},
        ],
    }
    result = import_file(access, FileImport(kind="all", file=build_json_file(run), run="lab"))
    assert (result.outputs, result.judgments, Judgment.objects.get().score) == (2, 1, 0)
    outputs = access.project.runs.get().outputs.order_by("pk").values_list("key", "system", "passed")
    assert list(outputs) == [("c1:v1", "Plain", True), ("c1:v2", "Warm", False)]


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("label-studio/label-studio-export.json", (12, 104, 24, 0)),
        ("label-studio/label-studio-export.csv", (12, 104, 0, 0)),
        ("promptfoo/results.json", (10, 0, 10, 2)),
        ("spreadsheets/wide_one_column_per_rater.tsv", (50, 108, 0, 0)),
        ("spreadsheets/wide_llm_rubric.tsv", (50, 600, 0, 0)),
    ],
)
def test_reference_score_files_import_with_expected_counts(access, reference, path, counts):
    file = InputSource.from_path(reference / "formats" / path)
    result = import_file(access, FileImport(kind="all", file=file, run="real"))
    assert (result.outputs, result.labels, result.judgments, result.judge_errors) == counts
    assert (Label.objects.count(), Judgment.objects.count()) == counts[1:3]


@pytest.mark.parametrize(
    ("path", "cases", "checks"),
    [
        ("promptfoo/csv-metadata/promptfooconfig.yaml", 3, 6),
        ("promptfoo/csv-metadata/tests.csv", 3, 6),
        ("promptfoo/eval-customer-support-rubric/promptfooconfig.yaml", 8, 40),
        ("promptfoo/eval-customer-support-rubric/tests.csv", 8, 0),
        ("promptfoo/self-grading/promptfooconfig.yaml", 10, 10),
        ("promptfoo/self-grading/tests.csv", 10, 10),
        ("promptfoo/simple-test/promptfooconfig.yaml", 5, 5),
        ("eval-lab/benchmark.config.json", 12, 26),
        ("eval-lab/eval.config.json", 4, 7),
        ("eval-lab/eval.config.baseline.json", 2, 3),
        ("eval-lab/eval.config.regressed.json", 2, 3),
    ],
)
def test_reference_case_files_parse_with_expected_counts(reference, path, cases, checks):
    read = read_cases(InputSource.from_path(reference / "formats" / path))
    assert (len(read), sum(len(case.assertions) for case in read)) == (cases, checks)


def read_promptfoo_test(test, **config):
    return read_cases(build_json_file({"prompts": ["p"], "tests": [test]} | config))[0]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("guarantee,promise", ["guarantee", "promise"]),
        (' "4,200" ,, free delivery ,', ["4,200", "free delivery"]),
        (r""""a ""b"" \"c\" \\ \d",5" nail""", ['a "b" "c" \\ \\d', '5" nail']),
        ("{{words}}", ["x", "y"]),
        (["a,b"], ["a,b"]),
    ],
)
def test_promptfoo_list_value_splits_at_unquoted_commas(value, expected):
    test = {"vars": {"words": "x,y"}, "assert": [{"type": "not-contains-any", "value": value}]}
    assert [assertion["value"] for assertion in read_promptfoo_test(test).assertions] == expected


def test_promptfoo_sheet_keeps_a_quoted_comma():
    [case] = read_cases(build_text_file('topic,question,__expected\npiano,Cost?,"contains-all: ""4,200"",delivery"\n'))
    assert [assertion["value"] for assertion in case.assertions] == ["4,200", "delivery"]


@pytest.mark.parametrize("value", ['""a,b', '""a""b,c'])
def test_promptfoo_sheet_rejects_a_malformed_quote_with_its_line(value):
    error = capture_error(read_cases, build_text_file(f'q,__expected\nx,"contains-any: {value}"\n'))
    assert (error.problems[0].line, "quote" in str(error)) == (2, True)


@pytest.mark.parametrize(("disabled", "expected"), [(True, ["contains"]), (False, ["json", "contains"])])
def test_promptfoo_disable_default_asserts_is_obeyed(disabled, expected):
    test = {"assert": [{"type": "contains", "value": "a"}], "options": {"disableDefaultAsserts": disabled}}
    case = read_promptfoo_test(test, defaultTest={"assert": [{"type": "is-json"}]})
    assert [assertion["type"] for assertion in case.assertions] == expected


def test_promptfoo_sheet_lists_unknown_types_as_unsupported():
    cells = "skill-used: search,trajectory:tool-used: a,fuzzy(0.5): b,https://a.example"
    sheet = f"q,__expected1,__expected2,__expected3,__expected4\nx,{cells}\n"
    [case] = read_cases(build_text_file(sheet), notices=(notices := []))
    assert [assertion["value"] for assertion in case.assertions] == ["https://a.example"]
    assert all(name in notices[0] for name in ("skill-used", "trajectory", "fuzzy"))


@pytest.mark.parametrize(("metrics", "expected"), [([], "quality"), (["a"], "a"), (["a", "b"], "overall")])
def test_promptfoo_human_ratings_are_imported_as_not_blind(access, metrics, expected):
    results = [build_promptfoo_result(index, True, "polite") for index in range(2)]
    for result in results:
        result["gradingResult"]["componentResults"] = [
            {"pass": True, "assertion": {"type": "llm-rubric", "value": f"Is it {metric}?", "metric": metric}}
            for metric in metrics
        ]
    rating = {"pass": False, "comment": "!highlight curt", "assertion": {"type": "human"}}
    results[1]["gradingResult"]["componentResults"].append(rating)
    file = build_json_file({"evalId": "x", "results": {"results": results}})
    import_file(access, FileImport(kind="all", file=file, run="rated"))
    label = Label.objects.get()
    assert (label.item.key, label.score, label.blind, label.note) == ("test-2", 0, False, "curt")
    assert label.criterion.key == expected


def test_label_studio_csv_reads_pairwise_answers_and_removes_the_formula_guard():
    text = "annotation_id,annotator,id,lead_time,output_a,output_b,better\n"
    text += """1,2,1,3,'=1+1,'tis,"[{""selected"":""left""}]"\n2,2,2,3,x,y,"[{""selected"":""right""}]"\n"""
    scores = read_labels(build_text_file(text), None)
    assert (scores.rubric.criteria[0].scale, [row.score for row in scores.labels]) == ("pairwise", [1, 0])
    first = read_run(build_text_file(text))[1][0]
    assert (first.output_a, first.output_b) == ("=1+1", "'tis")


def test_label_studio_tasks_without_ids_or_annotators_stay_distinct():
    tasks = [
        {"data": {"sentence": text}, "annotations": [build_annotation(None, 2), build_annotation(None, 3)]}
        for text in ("one", "two", "two")
    ]
    labels = read_labels(build_json_file(tasks), None).labels
    assert (len({row.output_id for row in labels}), len({row.rater for row in labels})) == (3, 2)
