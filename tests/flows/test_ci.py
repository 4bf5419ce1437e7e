"""A whole CI job: by the command, by curl and from Python."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from django.db import connection

from cases.models import Run
from evalsite.client import Client
from model_calls.models import Job
from testkit.processes import find_free_port
from testkit.workload import write_jsonl
from tests.support.judged_runs import RUBRIC, build_cases, build_outputs

DOCS = Path(__file__).parents[2] / "docs"
POLICY = {"hard": {"min_pass_rate": 0.5}, "soft": [{"criterion": "correct", "judge": "strict", "max_drop": 0.1}]}
JOB = ["ci", "--cases", "cases.jsonl", "--outputs", "outputs.jsonl", "--policy", "policy.json", "--json"]
FIRST = ["--judge", "judge.json", "--baseline-branch", "main", "--allow-missing-baseline"]


@pytest.fixture
def job(tmp_path, monkeypatch, standin):
    """A directory with a job's files, and a judge that passes whatever holds an answer."""
    monkeypatch.chdir(tmp_path)
    # The test's transaction must outlive the requests of a client in this process.
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
    standin.answer = lambda request: request.build_verdict("pass" if "answer" in request.sections["output"] else "fail")
    write_jsonl(tmp_path / "cases.jsonl", build_cases(100))
    write_jsonl(tmp_path / "outputs.jsonl", build_outputs(100, range(15)))
    judge = {"name": "strict", "rubric": RUBRIC, "model": "anthropic:claude-haiku-5-5"}
    (tmp_path / "judge.json").write_text(json.dumps(judge))
    (tmp_path / "policy.json").write_text(json.dumps(POLICY))
    return tmp_path


def test_ci_fails_a_drop_only_with_a_trusted_judge(job, cli, standin):
    main = json.loads(cli(*JOB, *FIRST, "--branch", "main").stdout)
    write_jsonl(job / "outputs.jsonl", build_outputs(100, range(45)))
    on_branch = [*JOB, "--branch", "topic", "--baseline-branch", "main"]
    before = cli(*on_branch)
    labels = [
        {"output_id": f"c{n}", "criterion": "correct", "rater": "a", "score": "fail" if n < 15 else "pass"}
        for n in range(100)
    ]
    Client().import_scores("labels", main["run"], labels, RUBRIC)
    after = cli(*on_branch)
    [rule] = json.loads(after.stdout)["soft"]

    assert (main["exit_code"], before.exit_code, after.exit_code) == (0, 3, 1)
    assert (rule["basis"], rule["figure"]["value"]) == ("paired", pytest.approx(-0.3))
    assert (Run.objects.count(), standin.calls) == (2, 130)


def test_ci_makes_no_call_without_a_baseline_and_exits_4_on_an_outage(job, cli, standin):
    assert cli(*JOB, "--judge", "judge.json", "--baseline-branch", "main").exit_code == 2
    assert standin.calls == 0

    standin.fault = lambda request: "401"
    (job / "gate.md").write_text("The gate passed")
    assert cli(*JOB, *FIRST, "--junit", "gate.xml", "--markdown-report", "gate.md").exit_code == 4
    assert (job / "gate.md").read_text().startswith("## evalsite could not run")
    assert ElementTree.parse(job / "gate.xml").find(".//error").get("message")


@pytest.mark.parametrize("missing", ["outputs.jsonl", "cases.jsonl", "policy.json"])
def test_ci_overwrites_stale_reports_when_a_file_is_missing(job, cli, missing):
    (job / missing).unlink()
    (job / "gate.md").write_text("The gate passed")

    assert cli(*JOB, "--markdown-report", "gate.md").exit_code == 2
    assert missing in (job / "gate.md").read_text()


@pytest.mark.parametrize("read", ["policy.json", "judge.json"])
def test_an_error_is_not_written_over_a_file_that_the_gate_reads(job, cli, read):
    before = (job / read).read_text()
    gate = ("gate", "--run", "absent", "--policy", "policy.json", "--judge", "judge.json")

    assert cli(*gate, "--junit", read).exit_code == 2
    assert cli(*JOB, "--judge", "judge.json", "--junit", read).exit_code == 2
    assert (job / read).read_text() == before


def test_a_rule_on_imported_scores_is_applied_and_nothing_is_judged_for_it(job, cli):
    Client().push("scored", "outputs.jsonl", "cases.jsonl")
    rows = ({"output_id": f"c{n}", "criterion": "correct", "judge": "theirs", "score": "pass"} for n in range(100))
    Client().import_scores("judgments", "scored", rows, RUBRIC)
    rule = {"criterion": "correct", "judge": "theirs", "min_score": 0.5}
    (job / "policy.json").write_text(json.dumps({"soft": [rule]}))

    assert cli(*JOB, "--run", "scored").exit_code == 3
    assert not Client().gate("scored", "policy.json")


@pytest.mark.parametrize("more", [["--junit", "policy.json"], ["--junit", "a", "--markdown-report", "./a"]])
def test_no_report_overwrites_an_input_or_another_report(job, cli, more):
    for arguments in ([*JOB, *more], ["ci", *more, *JOB[1:]]):
        result = cli(*arguments)
        assert (result.exit_code, "would be overwritten" in result.stderr) == (2, True)
    assert json.loads((job / "policy.json").read_text()) == POLICY


def test_ci_refuses_a_token_without_a_server_url(job, cli, monkeypatch):
    monkeypatch.setenv("EVALSITE_TOKEN", "evs_secret")
    result = cli(*JOB, *FIRST)

    assert (result.exit_code, "EVALSITE_URL" in result.stderr, Run.objects.count()) == (2, True, 0)


def test_ci_makes_no_call_when_a_rule_does_not_match_the_judge(job, cli, standin):
    (job / "policy.json").write_text(json.dumps(POLICY).replace("correct", "corect"))
    result = cli(*JOB, *FIRST)

    assert (result.exit_code, "does not score 'corect'" in result.stderr, standin.calls) == (2, True, 0)


def test_the_judge_files_budget_also_limits_the_judging_of_the_baseline(job, cli, standin):
    Client().push("old", build_outputs(100, range(50)), job / "cases.jsonl")
    judge = json.loads((job / "judge.json").read_text())
    (job / "judge.json").write_text(json.dumps(judge | {"budget": 3}))

    assert cli(*JOB, "--judge", "judge.json", "--baseline", "old").exit_code == 3
    assert list(Job.objects.values_list("budget_usd", flat=True)) == [3, 3]


def test_the_python_client_does_the_job_as_its_docs_say(job, cli):
    example = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "api.md").read_text(), re.DOTALL)[1], example)
    example["test_the_new_prompt_may_ship"]()

    with Client() as client:
        assert client.push("files", "outputs.jsonl", job / "cases.jsonl").passed == 85
        assert client.judge("files", "judge.json").scored == 100
        assert client.report("files").soft.criteria[0].judges[0].raw.value == pytest.approx(0.85)
        assert [run.name for run in client.runs()] == ["files", "greetings-2"]
        assert len(client.export("judgments", "files")) == 100


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.process
@pytest.mark.slow
def test_ci_survives_a_server_restart_and_matches_the_curl_example(job, installed, standin):
    port = find_free_port()
    remote = {"EVALSITE_URL": f"http://127.0.0.1:{port}", "EVALSITE_TOKEN": installed("token", "create").stdout.strip()}
    server = installed.start("serve", "--port", port, **standin.env)
    server.stdout.readline()
    standin.latency = 0.5
    build = installed.start(*JOB, *FIRST, **remote)
    wait_until(lambda: standin.calls)
    server.terminate()
    server.wait()
    standin.latency = 0
    installed.start("serve", "--port", port, **standin.env)
    report = json.loads(build.communicate(timeout=120)[0])

    client = Client(url=remote["EVALSITE_URL"], token=remote["EVALSITE_TOKEN"])
    assert (build.returncode, [run.name for run in client.runs()]) == (0, [report["run"]])
    assert len(client.export("judgments", report["run"])) == standin.calls == 100

    assert "accepts the token as ci in default" in installed("doctor", **remote).stdout
    refused = installed(*JOB, *FIRST, **remote | {"EVALSITE_TOKEN": "evs_wrong"})
    assert (refused.returncode, refused.stderr.count("\n")) == (4, 1)

    if not (shutil.which("curl") and shutil.which("jq")):
        pytest.skip("the recipe needs curl and jq")
    directory = shutil.copytree(DOCS / "examples", job / "examples")

    def run_gate_script(*names):
        return subprocess.run(
            ["bash", "gate.sh", *names], cwd=directory, env=installed.env | remote, capture_output=True, text=True
        )

    good = run_gate_script("good")
    (directory / "outputs.jsonl").write_text(
        (directory / "outputs.jsonl").read_text().replace("10 minutes", "20 minutes")
    )
    bad = run_gate_script("bad", "good")
    assert (good.returncode, bad.returncode, run_gate_script("bad", "gone").returncode) == (0, 1, 2), good.stderr
    assert "late-tram" in bad.stdout
