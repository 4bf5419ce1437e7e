import pytest

from cases.models import Dataset, Output, Privacy
from reporting.gates.schemas import GateReport
from reporting.models import GateResult
from tests.support.judged_runs import build_cases, build_outputs

NO_REGRESSIONS = "hard: {max_regressions: 0}"


@pytest.fixture
def push_run(make_run):
    return lambda name, broken=(), size=20, **details: make_run(
        name, build_outputs(size, broken), build_cases(20), **details
    )


@pytest.mark.parametrize(("broken", "size", "expected_code"), [([3], 20, 0), ([3, 4], 20, 1), ([], 18, 1)])
def test_min_pass_rate_counts_failed_and_missing_outputs(push_run, gate, broken, size, expected_code):
    push_run("new", broken, size)
    result = gate("new", "hard: {min_pass_rate: 0.95}")

    assert (result.exit_code, result.report["exit_code"], result.report["soft"]) == (expected_code, expected_code, [])
    assert len(result.report["hard"][0]["examples"]) == 2 * expected_code


def test_max_regressions_fails_when_the_pass_rate_is_unchanged(push_run, gate, web):
    push_run("old", [1])
    push_run("new", [2])
    result = gate("new", "hard: {min_pass_rate: 0.9, max_regressions: 0}", "--baseline", "old")
    rate, regressions = result.report["hard"]

    assert (result.exit_code, rate["outcome"], regressions["count"]) == (1, "pass", 1)
    assert [example["output_id"] for example in regressions["examples"]] == ["c2"]
    assert "1 fixed" in regressions["reason"]
    assert b"c2" in web.get(regressions["url"][regressions["url"].index("/p/") :]).content


def test_baseline_branch_selects_the_latest_run(push_run, gate):
    push_run("main-1", branch="main")
    push_run("topic-1", branch="topic")
    push_run("topic-2", [1], branch="topic")
    push_run("main-2", [1], branch="main")
    push_run("other-dataset", branch="main", dataset="other")

    assert gate("topic-2", NO_REGRESSIONS, "--baseline-branch", "main").report["baseline"] == "main-2"
    assert gate("topic-2", NO_REGRESSIONS, "--baseline", "latest").report["baseline"] == "topic-1"
    assert gate("main-1", NO_REGRESSIONS, "--baseline-branch", "main").exit_code == 2


def test_baseline_selection_skips_runs_with_absent_outputs(push_run, make_run, gate):
    push_run("whole", branch="main")
    push_run("half", size=10, branch="main")
    make_run("none", [{"case_id": f"c{n}", "error": "timeout"} for n in range(20)], build_cases(20), branch="main")
    push_run("new", [15], branch="topic")
    result = gate("new", NO_REGRESSIONS, "--baseline-branch", "main")

    assert (result.exit_code, result.report["baseline"]) == (1, "whole")
    assert gate("new", NO_REGRESSIONS, "--baseline", "none").exit_code == 2
    assert "lacks 10 outputs" in gate("new", NO_REGRESSIONS, "--baseline", "half").report["hard"][0]["reason"]


def test_baseline_selection_skips_holdout_runs_for_a_dev_run(push_run, make_run, gate):
    push_run("dev", branch="main")
    holdout_cases = [case | {"split": "holdout"} for case in build_cases(30)[20:]]
    make_run("held", build_outputs(30)[20:], holdout_cases, branch="main")
    push_run("new", branch="topic")

    assert gate("new", NO_REGRESSIONS, "--baseline-branch", "main").report["baseline"] == "dev"


def test_reason_names_removed_cases_and_other_branches(push_run, make_run, gate):
    push_run("old", [19], branch="main")
    make_run("new", build_outputs(19), build_cases(19), branch="topic")
    [removed] = gate("new", NO_REGRESSIONS, "--baseline", "old").report["hard"]
    [mistyped] = gate("new", NO_REGRESSIONS, "--baseline-branch", "mian", "--allow-missing-baseline").report["hard"]

    assert ("c19" in removed["reason"], "main" in mistyped["reason"]) == (True, True)


def test_baseline_selection_skips_runs_of_the_same_commit(push_run, gate):
    push_run("good", branch="main", commit="a")
    push_run("bad", [1], branch="main", commit="b")
    push_run("bad-again", [1], branch="main", commit="b")
    result = gate("bad-again", NO_REGRESSIONS, "--baseline-branch", "main")

    assert (result.exit_code, result.report["baseline"]) == (1, "good")


@pytest.mark.parametrize(("broken", "expected_code"), [([], 0), ([1, 2], 1)])
def test_max_regressions_is_skipped_without_a_baseline(push_run, gate, broken, expected_code):
    push_run("new", broken)
    result = gate("new", "hard: {min_pass_rate: 0.95, max_regressions: 0}")

    assert (result.exit_code, result.report["hard"][1]["outcome"]) == (expected_code, "skipped")
    assert "max_regressions could not be applied" in result.stderr
    assert GateReport.model_validate(result.report).headline.endswith("with no baseline to compare with")


def test_gate_is_inconclusive_when_every_rule_is_skipped(push_run, gate, tmp_path):
    push_run("first")
    allowed = ("--baseline-branch", "main", "--allow-missing-baseline")
    both = gate("first", "hard: {min_pass_rate: 1, max_regressions: 0}", *allowed)

    assert (both.exit_code, [rule["outcome"] for rule in both.report["hard"]]) == (0, ["pass", "skipped"])
    assert gate("first", NO_REGRESSIONS, *allowed, "--junit", tmp_path / "gate.xml").exit_code == 3
    assert 'errors="1"' in (tmp_path / "gate.xml").read_text()


@pytest.mark.parametrize(
    ("run", "policy", "arguments", "expected_message"),
    [
        ("new", "{}", [], "cannot fail"),
        ("new", "hard: {}", [], "cannot fail"),
        ("new", "hard: {min_pass_rate: 0}", [], "cannot fail"),
        ("new", "hard: {min_pass_rate: 1, advisory: true}", [], "cannot fail"),
        ("new", "soft: [{criterion: a, judge: b}]", [], "cannot fail"),
        ("new", "hard:\n  max_regressions: 0\n  min_pass_rate:", [], "min_pass_rate has no value"),
        ("new", "hard:\n  min_pass_rat: 0.9", [], "line 2, field hard.min_pass_rat: unknown key"),
        ("new", "hard: {min_pass_rate: 95}", [], "less than or equal to 1"),
        ("new", "soft: [{criterion: a, judge: b, min_score: 0.5}]", [], "no judge 'b'"),
        ("new", NO_REGRESSIONS, [], "needs a baseline"),
        ("new", NO_REGRESSIONS, ["--allow-missing-baseline"], "needs a baseline"),
        ("new", "hard: {min_pass_rate: 0, max_regressions: 0}", [], "needs a baseline"),
        ("new", "hard: {min_pass_rate: 1}", ["--baseline", ""], "field baseline"),
        ("new", NO_REGRESSIONS, ["--baseline", "gone", "--allow-missing-baseline"], "no run named 'gone'"),
        ("new", NO_REGRESSIONS, ["--baseline", "new"], "with itself"),
        ("new", NO_REGRESSIONS, ["--baseline", "unchecked"], "no checked case in common"),
        ("unchecked", "hard: {min_pass_rate: 0.5}", [], "have no checks"),
        ("gone", "hard: {min_pass_rate: 0.5}", [], "no run named 'gone'"),
    ],
)
def test_gate_rejects_input_that_cannot_fail(push_run, make_run, gate, run, policy, arguments, expected_message):
    push_run("new")
    make_run("unchecked", dataset="unchecked")
    result = gate(run, policy, *arguments)

    assert (result.exit_code, expected_message in result.stderr, GateResult.objects.count()) == (2, True, 0), (
        result.stderr
    )


def test_repeated_gate_is_stored_once(push_run, gate):
    push_run("new")

    assert len({gate("new", "hard: {min_pass_rate: 1}").report["id"] for _ in range(2)}) == 1


def test_examples_exclude_holdout_cases_and_are_stored_without_text(make_run, gate):
    holdout_cases = [case | {"split": "holdout" if case["id"] == "c1" else "dev"} for case in build_cases(4)]
    make_run("new", build_outputs(4, [0, 1]), holdout_cases)
    [rule] = gate("new", "hard: {min_pass_rate: 1}").report["hard"]
    [example] = rule["examples"]

    assert (rule["count"], example["output_id"], "answer" in example["detail"]) == (2, "c0", True)
    assert "answer" not in str(GateResult.objects.get().hard)
    assert Output.objects.get(pk=example["id"]).key == "c0"

    Dataset.objects.update(privacy=Privacy.RESTRICTED)
    assert gate("new", "hard: {min_pass_rate: 1}").report["hard"][0]["examples"][0]["detail"] == "contains"


def build_system_outputs(**broken_by_system):
    return [
        row | {"system": system, "output_id": f"{system}-{row['case_id']}"}
        for system, broken in broken_by_system.items()
        for row in build_outputs(5, broken)
    ]


@pytest.mark.parametrize("systems", [{"a": ()}, {"a": (), "renamed": range(5)}])
def test_max_regressions_fails_when_a_system_is_lost_or_renamed_and_broken(make_run, gate, web, systems):
    make_run("old", build_system_outputs(a=(), b=()), build_cases(5))
    make_run("new", build_system_outputs(**systems), build_cases(5))
    result = gate("new", NO_REGRESSIONS, "--baseline", "old")
    [rule] = result.report["hard"]

    assert (result.exit_code, rule["count"]) == (1, 5)
    assert ("No output at all from" in rule["reason"]) == (len(systems) == 1)
    assert "c4" in web.get(rule["url"][rule["url"].index("/p/") :]).text
