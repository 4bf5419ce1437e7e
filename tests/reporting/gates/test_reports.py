import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from reporting.gates.renderers import render_junit, render_text
from reporting.gates.schemas import GateReport, RuleResult, combine_outcomes, get_exit_code
from tests.support.judged_runs import build_cases, build_outputs
from tests.support.members import make_api_client

MARKUP_TEXT = "@team <img src=x> [a](http://x.test) | #1"
GATES = "/api/v1/projects/default/gates/"


def build_report(statuses, on_inconclusive="block", reason="Because."):
    rules = [
        RuleResult(rule="min_score", threshold=0.5, outcome=status.rstrip("?"), advisory="?" in status, reason=reason)
        for status in statuses.split()
    ]
    outcome = combine_outcomes(rules)
    return GateReport(
        **{"id": 1, "created_at": 0, "run": "run", "baseline": None, "url": "/", "hard": [], "soft": rules},
        outcome=outcome,
        on_inconclusive=on_inconclusive,
        exit_code=get_exit_code(outcome, on_inconclusive),
    )


@pytest.mark.parametrize(
    ("statuses", "on_inconclusive", "expected_code"),
    [
        ("pass pass", "block", 0),
        ("inconclusive fail", "block", 1),
        ("inconclusive fail", "warn", 1),
        ("pass inconclusive", "block", 3),
        ("pass inconclusive", "warn", 0),
        ("pass fail? inconclusive?", "block", 0),
    ],
)
def test_exit_code_and_junit_agree_on_blocking_rules(statuses, on_inconclusive, expected_code):
    report = build_report(statuses, on_inconclusive)
    counts = ElementTree.fromstring(render_junit(report)).attrib

    assert report.exit_code == expected_code
    assert (counts["failures"] == counts["errors"] == "0") is (expected_code == 0)
    assert int(counts["tests"]) == len(statuses.split())


def test_renderers_strip_control_characters():
    report = build_report("fail", reason="a\x1b[2J\n::error::b")

    assert "a [2J ::error::b" in render_text(report)
    assert "\x1b" not in ElementTree.fromstring(render_junit(report)).find(".//failure").text


def test_gate_command_writes_every_format_and_escapes_user_text(make_run, cli, tmp_path, settings):
    settings.PUBLIC_URL = "https://evals.example.com"
    make_run(MARKUP_TEXT, [{"case_id": MARKUP_TEXT, "output": "No"}], [build_cases(1)[0] | {"id": MARKUP_TEXT}])
    (tmp_path / "policy.yaml").write_text("hard: {min_pass_rate: 1}")
    files = ["--junit", tmp_path / "out/junit.xml", "--markdown-report", tmp_path / "report.md"]
    result = cli("gate", "--run", MARKUP_TEXT, "--policy", tmp_path / "policy.yaml", *files)
    html = MarkdownIt().enable("table").render((tmp_path / "report.md").read_text())

    assert (result.exit_code, result.stdout.split(".")[0]) == (1, "The gate failed")
    assert MARKUP_TEXT in ElementTree.parse(tmp_path / "out/junit.xml").find(".//failure").text
    assert (html.count("&lt;img"), html.count("<a "), re.findall(r"@\w|#1", html)) == (2, 1, [])


def test_gate_api_allows_ci_tokens_and_rejects_viewers_and_non_members(make_run, access, member, outsider):
    make_run("new", build_outputs(4, [0]), build_cases(4))
    body = {"run": "new", "policy": {"hard": {"min_pass_rate": 1}}}
    ci = make_api_client(access, "ci")
    report = ci.post(GATES, body).json()

    assert ci.get(f"{GATES}{report['id']}/").json() == report
    assert [len(ci.get(GATES, {"outcome": outcome}).json()["results"]) for outcome in ("fail", "pass")] == [1, 0]
    assert b"<failure" in ci.get(f"{GATES}{report['id']}/report/?format=junit").content
    assert ci.post(GATES, body | {"version_ids": [99]}).status_code == 400
    assert make_api_client(member("viewer")).post(GATES, body).status_code == 403
    assert make_api_client(outsider).get(f"/api/v1/projects/other/gates/{report['id']}/").status_code == 404
