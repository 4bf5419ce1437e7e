from cases.checks.grading import aggregate_checks
from cases.regressions.comparison import ResultMatrix, compare_results
from cases.scorecards.scorecard import OutputOutcome, build_scorecard
from cases.scorecards.scorecard_files import build_result_matrix, read_report
from tests.support.files import build_text_file


def format_cells(cells):
    return [f"{cell['system']}/{cell['case_id']}" for cell in cells]


def test_compare_results_lists_each_change_kind_including_edited_regressions():
    before = ResultMatrix.from_outputs(
        [("v", "same", True), ("v", "broke", True), ("v", "edited", True), ("v", "mended", False), ("v", "gone", True)],
        digests={"edited": 1, "same": 1},
    )
    after = ResultMatrix.from_outputs(
        [
            ("v", "same", True),
            ("v", "broke", False),
            ("v", "edited", False),
            ("v", "mended", True),
            ("v", "new", False),
        ],
        digests={"edited": 2, "same": 1, "new": 1},
    )
    changes = compare_results(before, after)
    assert {kind: format_cells(getattr(changes, kind)) for kind in changes.counts} == {
        "regressed": ["v/broke", "v/edited"],
        "fixed": ["v/mended"],
        "added": ["v/new"],
        "changed": ["v/edited"],
        "removed": ["v/gone"],
    }
    assert (changes.compared, changes.paired.difference.value) == (4, -0.25)


def test_compare_results_pairs_single_systems_with_different_names():
    changes = compare_results(
        ResultMatrix.from_outputs([("a", "c", True)]), ResultMatrix.from_outputs([("b", "c", False)])
    )
    assert format_cells(changes.regressed) == ["b/c"]


def test_compare_results_compares_renamed_system_with_old_name():
    changes = compare_results(
        ResultMatrix.from_outputs([("a", "c", True), ("b", "c", True)]),
        ResultMatrix.from_outputs([("z", "c", False), ("a", "c", True)]),
    )
    assert (format_cells(changes.regressed), changes.renamed, changes.removed) == (["z/c"], {"z": "b"}, [])


def test_compare_results_matches_renamed_systems_by_results():
    before = ResultMatrix.from_outputs([("a", "c", True), ("a", "d", False), ("b", "c", False), ("b", "d", True)])
    after = ResultMatrix.from_outputs([("x", "c", False), ("x", "d", True), ("y", "c", True), ("y", "d", False)])
    changes = compare_results(before, after)
    assert (changes.renamed, changes.regressed) == ({"x": "b", "y": "a"}, [])


def test_compare_results_regresses_passed_cases_when_system_has_no_outputs():
    before = ResultMatrix.from_outputs([*(("a", case, True) for case in "cde"), ("b", "c", True), ("b", "d", False)])
    after = ResultMatrix.from_outputs([("a", case, True) for case in "cde"])
    assert format_cells(compare_results(before, after).regressed) == ["b/c"]


def test_compare_results_does_not_regress_removed_variant():
    before = ResultMatrix.from_outputs([("a", "c", True), ("b", "c", True)])
    changes = compare_results(before, ResultMatrix.from_outputs([("a", "c", True)], has_declared_systems=True))
    assert (changes.regressed, format_cells(changes.removed)) == ([], ["b/c"])


def test_compare_results_regresses_missing_case_for_every_system():
    before = ResultMatrix.from_outputs([(system, case, True) for system in "ab" for case in "cd"])
    after = ResultMatrix.from_outputs([("a", "c", True), ("b", "c", True)], missing=["d"])
    assert format_cells(compare_results(before, after).regressed) == ["a/d", "b/d"]


def test_compare_results_uses_pass_rate_of_repeats_and_counts_case_once():
    before = ResultMatrix.from_outputs([(system, "c", passed) for system in "ab" for passed in (True, False)])
    after = ResultMatrix.from_outputs([(system, "c", False) for system in "ab" for _ in range(3)])
    changes = compare_results(before, after)
    assert len(changes.regressed) == 2
    assert (changes.paired.difference.n, changes.paired.difference.value, changes.paired.worse) == (1, -0.5, 1)


def test_compare_results_reports_changed_when_checks_were_removed():
    changes = compare_results(
        ResultMatrix.from_outputs([("", "c", False)], digests={"c": 1}),
        ResultMatrix.from_outputs([("", "c", None)], digests={"c": 2}),
    )
    assert (format_cells(changes.changed), changes.fixed, changes.compared) == (["/c"], [], 0)
    assert changes.paired.difference.value is None


def test_compare_results_distinguishes_lost_output_from_removed_case():
    before = ResultMatrix.from_outputs([(system, case, True) for system in "ab" for case in "cde"])
    after = ResultMatrix.from_outputs([("a", "c", True), ("a", "d", True), ("b", "c", True)])
    changes = compare_results(before, after)
    assert (format_cells(changes.regressed), format_cells(changes.removed)) == (["b/d"], ["a/e", "b/e"])
    assert format_cells(compare_results(before, after, ("a", "b")).regressed) == ["b/d"]


def test_compare_results_does_not_regress_when_systems_partition_cases():
    before = ResultMatrix.from_outputs([("a", "c", True), ("b", "d", True)])
    assert not compare_results(before, ResultMatrix.from_outputs([("b", "c", True), ("a", "d", True)])).regressed


def test_build_result_matrix_detects_removed_check():
    def build_matrix(*checks):
        ran = [(name, name != "generation", "") for name in checks]
        return build_result_matrix(
            build_scorecard("", [OutputOutcome("c", "c", "", "", aggregate_checks(ran), ran)]).results
        )

    assert format_cells(compare_results(build_matrix("json", "regex"), build_matrix("json")).changed) == ["/c"]
    assert format_cells(compare_results(build_matrix("json"), build_matrix()).changed) == ["/c"]
    assert not compare_results(build_matrix("json"), build_matrix("generation")).changed


def test_read_report_converts_nan_to_none():
    report_json = build_scorecard("v1", [OutputOutcome("c", "c", "", "", True, [])]).model_dump_json()
    totals, _ = read_report(
        build_text_file(report_json.replace('"mean_check_score":1.0', '"mean_check_score":NaN'), "a.json")
    )
    assert (totals.passed, totals.mean_check_score) == (1, None)
