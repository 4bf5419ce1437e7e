import pytest

from cases.runs.selectors import get_run_totals
from cases.scorecards.text_report import format_headline

CHECKED_CASE = {"id": "b", "assertions": [{"type": "contains", "value": "Hi"}]}
OUTPUT = {"case_id": "a", "output": "Hi"}
ABSENT_OUTPUTS = pytest.mark.parametrize("absent", [[], [{"case_id": "b", "error": "timeout"}]])


@ABSENT_OUTPUTS
def test_run_without_checks_has_no_pass_rate_when_an_output_is_absent(make_run, web, absent):
    run = make_run("v1", [OUTPUT, *absent], [{"id": "a"}, {"id": "b"}])
    assert get_run_totals(run).pass_rate.value is None
    assert format_headline(get_run_totals(run)).endswith("no pass rate; 1 missing or not generated")
    assert "1 output missing or not generated" in web.get(f"/p/default/runs/{run.pk}/").text


@ABSENT_OUTPUTS
def test_absent_output_fails_when_only_its_case_has_checks(make_run, absent):
    totals = get_run_totals(make_run("v1", [OUTPUT, *absent], [{"id": "a"}, CHECKED_CASE]))
    assert (totals.passed, totals.total, totals.unchecked) == (0, 1, 1)
