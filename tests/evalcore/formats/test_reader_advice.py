"""The reader resolves an ambiguous sheet or asks, and the options in its message work when they are run."""

import json
import re
import shlex

import pytest

from evalcore.formats.score_sheets import read_sheet
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.readers import read_table
from evalcore.tabular.source import InputSource
from tests.support.files import build_text_file, capture_error

OPTIONS_PATTERN = re.compile(r"\((--(?:'[^']*'|[^()'])+?)(?:,? (?:or )?=\w+)*\)")


def build_csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def build_two_key_rows(second_keys=(1, 2)):
    """Return rows of (id, second key, rater, score) for 12 outputs and 2 raters."""
    return [
        (f"q{index}", key, rater, (index * 2 + key_index * 3 + len(rater)) % 5 + 1)
        for index in range(6)
        for key_index, key in enumerate(second_keys)
        for rater in ("r1", "rr2")
    ]


def summarize_scores(scores):
    """Return the output count, the label count and the criterion ids."""
    criteria = [criterion.id for criterion in scores.rubric.criteria]
    return len({row.output_id for row in scores.labels}), len(scores.labels), criteria


def extract_options(stderr, choice=0):
    """Return the arguments of each error line's suggestion at index `choice`."""
    lines = [line for line in stderr.splitlines() if line.startswith("Error")]
    return [argument for line in lines for argument in shlex.split(OPTIONS_PATTERN.findall(line)[choice])]


@pytest.fixture
def import_with_advice(cli, tmp_path):
    """Import a sheet, expect a refusal, and import it again with the suggested options."""

    def run_import(text, choice=0):
        (path := tmp_path / "sheet.csv").write_text(text)
        arguments = ["import", "all", path, "--run", "first", "--json"]
        rejected = cli(*arguments)
        assert rejected.exit_code == 2
        result = cli(*arguments, *extract_options(rejected.stderr, choice))
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run_import


@pytest.fixture
def read_with_advice(file_cli, tmp_path, monkeypatch):
    """Run `agreement`, expect a refusal, and return the scores that it reads with the suggested options."""
    results = []

    def record_scores(*arguments):
        results.append(read_sheet(*arguments))
        return results[-1]

    def run_agreement(text, choice=0):
        (path := tmp_path / "sheet.csv").write_text(text)
        rejected = file_cli("agreement", "--labels", path)
        assert rejected.exit_code == 2
        result = file_cli("agreement", "--labels", path, *extract_options(rejected.stderr, choice))
        assert result.exit_code == 0, result.stderr
        return results[-1]

    monkeypatch.setattr("calibration.evidence.file_loader.read_sheet", record_scores)
    return run_agreement


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (build_csv("question_id,turn,rater,score", build_two_key_rows()), (12, 24, ["quality"])),
        (build_csv("id,Turn,rater,wit", build_two_key_rows()), (12, 24, ["wit"])),
        ("id,turn,rater,score\na,1,r1,1\na,2,r2,3\n", (2, 2, ["quality"])),
        (
            build_csv(
                "agent,task_id,trial,human_success",
                [(agent, task, trial, trial % 2) for agent in ("x1", "x2") for task in "pq" for trial in (1, 2, 3)],
            ),
            (12, 12, ["quality"]),
        ),
        (
            build_csv(
                "HITId,Title,MaxAssignments,WorkerId,Answer.best",
                [(f"h{index // 3}", "Choose one", 3, f"w{index % 3}", "AB"[index % 2]) for index in range(12)],
            ),
            (4, 12, ["Answer.best"]),
        ),
        (
            build_csv(
                "evaluator,page_ref,position,wit,pace",
                [(name, f"p{index}", index * 9, index % 3, len(name)) for name in ("e1", "ee2") for index in range(3)],
            ),
            (3, 12, ["wit", "pace"]),
        ),
        ("id,wit,Why?,pace,Why?\na,1,slow start,2,\nb,3,,1,too long\n", (2, 4, ["wit", "pace"])),
        ("id,wit,Comments,pace,comments\na,1,ok,2,\nb,3,,1,ok\n", (2, 4, ["wit", "pace"])),
    ],
    ids=lambda value: str(value)[:28],
)
def test_read_sheet_resolves_an_unambiguous_sheet(text, expected):
    assert summarize_scores(read_sheet(build_text_file(text), None)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (build_csv("id,language,rater,score", build_two_key_rows(("de", "fr"))), (12, 24, ["quality"])),
        (build_csv("id,Part (A),rater,wit", build_two_key_rows()), (12, 24, ["wit"])),
        (build_csv("output_id,model,rater,score", build_two_key_rows(("m1", "m2"))), (12, 24, ["quality"])),
        (build_csv("id,output,rater,score", build_two_key_rows(("one", "two"))), (12, 24, ["quality"])),
        (build_csv("id,output,rater,score", build_two_key_rows(("x" * 300, "y"))), (12, 24, ["quality"])),
        (
            build_csv("page,Title,rater,score", [(f"{a}{b}", "Rate", *c) for a, b, *c in build_two_key_rows()]),
            (12, 24, ["quality"]),
        ),
        ("Draft,Expert label\n" + "a b " * 80 + ",good\nc d,bad\n", (2, 2, ["quality"])),
        (
            "id,annotator,topic,outcome\na,1,Billing,Solved\nb,1,Login,Open\nc,1,Login,Open\n",
            (3, 6, ["topic", "outcome"]),
        ),
        (build_csv("doc,seg,rater,score", build_two_key_rows()), (12, 24, ["quality"])),
        (
            build_csv("doc,rater,score,llm_score", [(a + str(b), c, d, b) for a, b, c, d in build_two_key_rows()]),
            (12, 24, ["quality"]),
        ),
        (
            build_csv("id,seat,outcome", [(index, 1, ["Solved", "Open"][index % 2]) for index in range(6)]),
            (6, 6, ["quality"]),
        ),
        ("id,mood,outcome\na,Calm,Solved\nb,Angry,Open\nc,Calm,Open\n", (3, 6, ["mood", "outcome"])),
        ("id,judge,score\na,p1,1\na,p2,2\nb,p1,3\n", (2, 3, ["quality"])),
        (
            build_csv("id,rater,age,wit", [(a + str(b), c, 20 * len(c), d) for a, b, c, d in build_two_key_rows()]),
            (12, 24, ["wit"]),
        ),
        (
            build_csv("id,rater,page,wit", [(a + str(b), c, b, d) for a, b, c, d in build_two_key_rows()]),
            (12, 24, ["wit"]),
        ),
        ("id,pace,wit,wit\na,1,1,2\nb,2,3,1\n", (2, 2, ["pace"])),
    ],
    ids=lambda value: str(value)[:28],
)
def test_first_suggestion_reads_an_ambiguous_sheet(read_with_advice, text, expected):
    assert summarize_scores(read_with_advice(text)) == expected


def test_last_suggestion_keeps_repeated_labels_as_corrections(read_with_advice):
    scores = read_with_advice(build_csv("id,round,rater,score", build_two_key_rows()), choice=-1)
    assert summarize_scores(scores) == (6, 24, ["quality"])


def test_suggestion_names_an_unrecognised_rater_column(read_with_advice):
    scores = read_with_advice("id,who,score\na,p1,1\na,p2,2\nb,p1,3\nb,p2,3\n", choice=1)
    assert [row.rater for row in scores.labels] == ["p1", "p2"] * 2


def test_read_sheet_keeps_other_criteria_when_one_column_is_explicit():
    source = build_text_file("evaluator,id,wit,pace\ne1,a,1,2\ne1,b,2,2\ne2,a,3,1\ne2,b,2,3\n")
    assert summarize_scores(read_sheet(source, None, TableLayout(columns={"wit": "human"}))) == (2, 8, ["wit", "pace"])


def test_read_sheet_does_not_split_trials_when_only_the_judge_varies():
    rows = [(key, trial, len(key), trial + len(key)) for key in ("a", "bb") for trial in (1, 2)]
    assert "differ in 'trial'" in str(
        capture_error(read_sheet, build_text_file(build_csv("id,trial,human,judge", rows)), None)
    )


def test_unrelated_column_beside_a_rater_is_not_read_as_a_judge(read_with_advice):
    rows = [(f"o{index}", "r1", index % 3 + 1, index // 3 % 3) for index in range(18)]
    assert not read_with_advice(build_csv("id,rater,score,retries", rows)).judgments


def test_composite_id_escapes_separators_and_keeps_the_case():
    source = build_text_file("question_id,part,score\na:b,c,1\na,b:c,2\na,d,3\n")
    scores = read_sheet(source, None, TableLayout(columns={"question_id": "output_id", "part": "output_id"}))
    assert scores.cases == {r"a\:b:c": "a:b", r"a:b\:c": "a", "a:d": "a"}


def test_constant_title_is_not_read_as_the_output():
    text = build_csv("id,Title,human,judge", [(index, "Rate it", index % 2, 1) for index in range(6)])
    assert "sheet.csv: Columns not used: 'Title'." in read_sheet(build_text_file(text), None).notices


def test_import_stores_one_output_for_each_composite_id(import_with_advice):
    result = import_with_advice(build_csv("id,language,rater,score", build_two_key_rows(("de", "fr"))))
    assert (result["outputs"], result["labels"]) == (12, 24)


@pytest.mark.parametrize("text", ["id,article\na,One two\nb,Three four\n", "Draft,Expert\nOne two,good\nThree,bad\n"])
def test_import_suggests_the_column_of_texts(import_with_advice, text):
    assert import_with_advice(text)["outputs"] == 2


@pytest.mark.parametrize(("choice", "expected"), [(0, (2, 0)), (1, (0, 2))])
def test_import_asks_whether_evaluator_names_people(import_with_advice, choice, expected):
    result = import_with_advice("id,output,evaluator,score\na,x,e1,1\na,x,e2,2\n", choice)
    assert (result["labels"], result["judgments"]) == expected


@pytest.mark.parametrize("header", ["id,Output,output,score", "id,output,score,score"])
def test_repeated_header_of_a_field_is_rejected(header):
    assert "two columns are named" in str(capture_error(read_sheet, build_text_file(f"{header}\na,b,1,2\n"), None))


def test_repeated_header_can_be_ignored_by_its_name():
    source = build_text_file("id,wit,Sure?,x,x\na,1,,1,2\nb,2,,2,1\n")
    assert summarize_scores(read_sheet(source, None, TableLayout(columns={"x": "ignore"}))) == (2, 2, ["wit"])


@pytest.mark.parametrize(
    "text",
    [
        "Draft,Expert\n" + '"Hi, thanks, it is late, sorry.",good\n' * 3,
        "Draft,Expert\n" + '"Hi,\nquestion, answer, score",good\n' * 3,
        "Draft\tExpert\n" + "Hi, thanks; it is late, sorry | bye, now.\tgood\n" * 3,
        "Draft;Expert\n" + "Hi, thanks, it is late, sorry.;good\n" * 3,
    ],
)
def test_separators_inside_cells_do_not_hide_the_header(text):
    table = read_table(build_text_file(text))
    assert (list(table.columns), len(table.lines)) == (["Draft", "Expert"], 3)


def build_scale_sheet(levels, outlier):
    rows = [(index, level, level) for index, level in enumerate(levels * 10)]
    return build_csv("id,human,judge", [*rows, ("last", levels[0], outlier)])


@pytest.mark.parametrize(
    ("levels", "outlier", "top_level"),
    [
        ([1, 4, 7], 10, "10"),
        ([1, 4, 7], 7.5, "8"),
        ([20, 40, 60], 95, "95"),
        (["poor", "fair", "good"], "excellent", "excellent"),
    ],
)
def test_rare_high_judge_score_widens_the_inferred_scale(levels, outlier, top_level):
    scores = read_sheet(build_text_file(build_scale_sheet(levels, outlier)), None)
    assert scores.rubric.criteria[0].names[-1] == top_level and set(scores.judgments.state) == {"scored"}


@pytest.mark.parametrize("outlier", [0, -2, 15])
@pytest.mark.parametrize(("choice", "state"), [(0, "scored"), (1, "off_scale")])
def test_read_sheet_rejects_a_judge_number_outside_the_inferred_scale(read_with_advice, outlier, choice, state):
    assert read_with_advice(build_scale_sheet([1, 2, 3], outlier), choice).judgments[-1].state == state


@pytest.mark.parametrize(
    ("levels", "outlier"), [(["pass", "fail"], "partial"), ([0, 1], 0.4), (["spam", "ham"], "phishing")]
)
def test_read_sheet_rejects_a_plausible_level_outside_the_inferred_scale(levels, outlier):
    error = capture_error(read_sheet, build_text_file(build_scale_sheet(levels, outlier)), None)
    assert "outside the inferred scale" in str(error)


def test_import_rejects_judgments_outside_a_stored_inferred_scale(cli, project, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("id,output,human\na,x,1\nb,y,7\n")
    (judgments := tmp_path / "judgments.csv").write_text("id,judge,score\na,strict,10\nb,strict,7\n")
    cli("import", "all", labels, "--run", "first")
    rejected = cli("import", "judgments", judgments, "--run", "first")
    result = cli("import", "judgments", judgments, "--run", "first", *extract_options(rejected.stderr))
    assert result.stdout == "Stored 2 judgments.\n" and "Import any earlier labels" in result.stderr
    result = cli("import", "labels", labels, "--run", "first", "--json")
    assert len(json.loads(result.stdout)["rubric"]["criteria"][0]["levels"]) == 10


def test_inspect_log_is_rejected_by_name():
    log = {"status": "success", "eval": {}, "plan": {}, "results": {}, "stats": {}, "samples": []}
    assert "Inspect logs are not read" in str(capture_error(read_table, InputSource("log.json", log)))


def test_label_studio_choices_become_criteria_and_task_data_does_not():
    def build_task(index):
        answers = {"topic": ["Billing", "Login"][index % 2], "outcome": ["Solved", "Open"][index // 2]}
        result = [{"from_name": k, "type": "choices", "value": {"choices": [v]}} for k, v in answers.items()]
        data = {"chat": f"Chat {index}", "replies": index + 1}
        return {"id": index, "data": data, "annotations": [{"completed_by": 1, "result": result}]}

    scores = read_sheet(InputSource("export.json", list(map(build_task, range(4)))), None)
    assert summarize_scores(scores) == (4, 8, ["topic", "outcome"]) and scores.labels[0].rater == "1"


def test_deepeval_metric_error_is_a_judge_error(cli, tmp_path):
    metrics = [{"success": True}, {"success": False}, {"success": False, "error": "timeout"}]
    cases = [{"name": "t", "actualOutput": "x", "metricsData": [{"name": "Fit"} | each]} for each in metrics]
    (path := tmp_path / "run.json").write_text(json.dumps({"testRunData": {"testCases": cases}}))
    result = cli("import", "all", path, "--run", "first")
    assert result.stdout == "Stored 3 outputs, 3 judgments. Judge errors among them: 1.\n"


@pytest.mark.parametrize(
    ("path", "columns", "expected"),
    [
        ("annotator-id-as-score/export.json", {}, (12, 24, ["topic", "handling"])),
        ("constant-title/batch.csv", {}, (12, 36, ["Answer.clearer"])),
        ("evaluator-as-judge/sheet.csv", {}, (10, 40, ["stance_mayor", "stance_council"])),
        ("header-lost/sheet.csv", {"Drafted reply": "output"}, (6, 6, ["quality"])),
        ("label-studio-no-ids/tasks.json", {}, (6, 6, ["mood"])),
        ("repeated-header/sheet.csv", {"Any remarks?": "ignore"}, (8, 16, ["tone", "facts"])),
        ("second-key-dropped/labels.csv", {}, (30, 60, ["quality"])),
        ("several-id-columns/sheet.csv", {"agent": "system", "trial": "sample"}, (24, 24, ["quality"])),
    ],
)
def test_read_sheet_matches_the_reference_counts(reference, path, columns, expected):
    source = InputSource.from_path(reference / "failing-inputs" / path)
    assert summarize_scores(read_sheet(source, None, TableLayout(columns=columns))) == expected


@pytest.mark.parametrize("header", ["step", "Section", "message_index"])
def test_read_sheet_suggests_a_second_key_when_raters_are_disjoint(read_with_advice, header):
    rows = [(f"q{index}", key, f"r{key}", (index + key) % 5 + 1) for index in range(8) for key in (1, 2)]
    scores = read_with_advice(build_csv(f"id,{header},rater,score", rows))
    assert summarize_scores(scores) == (16, 16, ["quality"])


@pytest.mark.parametrize(("header", "values"), [("locale", ["de", "fr"]), ("date", ["May", "June"])])
def test_read_sheet_suggests_a_second_key_when_every_id_has_its_values(read_with_advice, header, values):
    rows = [
        (f"q{index}", value, f"r{(index + offset) % 3}", (index + offset) % 5 + 1)
        for index in range(8)
        for offset, value in enumerate(values)
    ]
    scores = read_with_advice(build_csv(f"id,{header},rater,score", rows))
    assert summarize_scores(scores) == (16, 16, ["quality"])


def test_rater_attribute_is_not_a_second_key():
    rows = [(f"q{index}", f"t{key}", f"r{key}", (index + key) % 5 + 1) for index in range(8) for key in (1, 2)]
    scores = read_sheet(build_text_file(build_csv("id,team,rater,score", rows)), None)
    assert summarize_scores(scores) == (8, 16, ["quality"])


@pytest.mark.parametrize("header", ["created_by", "RaterNum", "user_id", "participant"])
def test_suggestion_reads_numeric_person_ids_as_raters(read_with_advice, header):
    rows = [(f"c{index}", key, ["Solved", "Open"][index * key % 2]) for index in range(6) for key in (1, 2)]
    scores = read_with_advice(build_csv(f"id,{header},outcome", rows))
    assert summarize_scores(scores) == (6, 12, ["outcome"])
    assert {row.rater for row in scores.labels} == {"1", "2"}


def test_read_sheet_rejects_a_sole_numeric_column_beside_unread_categories():
    rows = [(f"c{index}", index % 3 + 1, ["Solved", "Open"][index % 2]) for index in range(6)]
    source = build_text_file(build_csv("id,seat,outcome", rows))
    assert "--column outcome=human:outcome" in str(capture_error(read_sheet, source, None))


def test_import_asks_about_a_sole_numeric_column_beside_categories(cli, tmp_path):
    rows = [(f"c{index}", f"Text {index}", ["de", "fr"][index % 2], index % 3 + 1) for index in range(6)]
    (path := tmp_path / "sheet.csv").write_text(build_csv("id,output,locale,wit", rows))
    result = cli("import", "all", path, "--run", "first")
    assert result.exit_code == 2 and "wit=" in result.stderr


def test_constant_title_with_one_row_for_each_worker_is_not_the_output(read_with_advice):
    rows = [(f"u{index // 3}", "Rate it", f"w{index}", index % 5 + 1) for index in range(12)]
    scores = read_with_advice(build_csv("Unit,Title,WorkerId,rating", rows))
    assert summarize_scores(scores) == (4, 12, ["quality"])


@pytest.mark.parametrize(
    ("levels", "outlier"), [(["yes", "no"], "maybe"), (["A", "B"], "both"), (["low", "high"], "critical")]
)
def test_read_sheet_rejects_an_unknown_word_outside_the_inferred_scale(levels, outlier):
    error = capture_error(read_sheet, build_text_file(build_scale_sheet(levels, outlier)), None)
    assert "outside the inferred scale" in str(error)


def test_suggestion_maps_a_judge_score_with_a_denominator():
    source = build_text_file(build_scale_sheet([1, 4, 7], "9/10"))
    assert "(--map VALUE=LEVEL)" in str(capture_error(read_sheet, source, None))
    assert set(read_sheet(source, None, TableLayout(levels={"9/10": "9"})).judgments.state) == {"scored"}


@pytest.mark.parametrize("control", ["ai_generated", "final_verdict", "feedback_quality", "total"])
def test_label_studio_control_is_a_criterion_under_any_name(control):
    def build_task(index):
        answers = {control: ["Some", "All"][index % 2], "outcome": ["Solved", "Open"][index // 2]}
        result = [{"from_name": k, "type": "choices", "value": {"choices": [v]}} for k, v in answers.items()]
        return {"id": index, "data": {"chat": f"Chat {index}"}, "annotations": [{"result": result}]}

    scores = read_sheet(InputSource("export.json", list(map(build_task, range(4)))), None)
    assert summarize_scores(scores) == (4, 8, [control, "outcome"])
