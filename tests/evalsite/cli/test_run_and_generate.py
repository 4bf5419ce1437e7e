import json

import pytest

from judging.models import Judge
from model_calls.models import Job
from tests.judging.support import SONNET
from tests.support.generation import LONG, SHORT, build_notification_cases, build_script_command, build_support_cases

JUDGE_ASSERTIONS = [{"id": "j", "type": "judge", "value": "acknowledges the frustration"}]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def run(cli, working_directory):
    def run_suite(*options, variants=(SHORT,), cases=None, **extra_config):
        config = {"model": "demo", "variants": variants, "cases": cases or build_support_cases(2), **extra_config}
        (working_directory / "suite.json").write_text(json.dumps(config))
        return cli("run", "--config", "suite.json", *options)

    return run_suite


def test_run_detects_regression_when_variant_is_renamed_and_input_edited(run, working_directory):
    assert run("--out", "run.json").exit_code == 0
    cases = build_support_cases(2)
    cases[0]["input"] += " Today."
    worse = [LONG | {"id": "short", "name": "Another name"}]
    options = ("--baseline", "run.json", "--out", "run.json", "--regressions-only", "--markdown-report", "r.md")
    result = run(*options, variants=worse, cases=cases)
    assert result.exit_code == 1
    assert "2 regressed, 0 fixed, 0 added, 1 changed, 0 removed" in result.stdout
    assert "**Regressed:** c0 (short), c1 (short)" in (working_directory / "r.md").read_text()
    assert [cell["pass"] for cell in json.loads((working_directory / "run.json").read_text())["cells"]] == [True, True]
    assert run(*options, variants=worse, cases=cases).exit_code == 1


def test_run_allows_known_failures_only_when_regressions_only(run):
    assert run("--out", "run.json", variants=[LONG]).exit_code == 1
    assert run("--baseline", "run.json", variants=[LONG]).exit_code == 1
    assert run("--baseline", "run.json", "--regressions-only", variants=[LONG]).exit_code == 0


def test_run_fails_on_judge_assertion_without_changing_the_pass_rate(run):
    cases = build_support_cases(1, assertions=[{"type": "contains", "value": "refund"}, *JUDGE_ASSERTIONS])
    assert run("--out", "run.json", cases=cases).exit_code == 0
    result = run("--json", "--baseline", "run.json", variants=[{"id": "short", "prompt": "{{input}}"}], cases=cases)
    verdict = json.loads(result.stdout)
    assert (result.exit_code, verdict["hard"]["passed"], verdict["yes"]) == (1, 1, 0)
    assert (len(verdict["changes"]["regressed"]), len(verdict["soft_changes"]["regressed"])) == (0, 1)


def test_run_calls_judge_model_with_its_own_settings(run, cli, standin, working_directory):
    cases = build_support_cases(2, assertions=JUDGE_ASSERTIONS)
    standin.answer = lambda request: request.build_verdict("yes")
    writer = ("--model", "openai:writer", "--effort", "none", "--max-tokens", 20)
    result = run(*writer, "--out", "run.json", cases=cases, judge_model=SONNET)
    assert (result.exit_code, f"2 yes, 0 no, 0 unanswered, from {SONNET}\n" in result.stdout) == (0, True)
    assert [request.body["model"] for request in standin.requests] == ["writer"] * 2 + ["claude-sonnet-5-6"] * 2
    last = standin.requests[-1]
    assert (last.body["max_tokens"], last.sections["output"]) == (2048, "A reply from the stand-in.")
    assert json.loads((working_directory / "run.json").read_text())["judgeModel"] == SONNET
    cli("import", "all", "run.json", "--run", "copy")
    assert list(Judge.objects.values_list("name", flat=True)) == [SONNET]
    assert "from demo (simulated), which also wrote" in run(cases=cases).stdout


def test_run_budget_covers_generation_and_assertions(run, standin):
    result = run(
        "--model",
        SONNET,
        "--judge-model",
        SONNET,
        "--budget",
        0.034,
        cases=build_support_cases(3, assertions=JUDGE_ASSERTIONS),
    )
    assert (result.exit_code, "budget" in result.stderr, standin.calls) == (4, True, 4)


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        (["--judge-model", SONNET], 4, "ANTHROPIC_API_KEY"),
        (["--judge-model", "openai:mine", "--budget", 1], 2, "no price is known"),
        (["--model", "openai:mine", "--judge-model", "demo", "--budget", 1], 2, "no price is known"),
        (["--judge-model", "exec"], 2, "--exec-cmd"),
    ],
)
def test_run_rejects_unusable_judge_model_or_budget_before_any_call(run, options, code, cause):
    result = run(*options, cases=build_support_cases(1, assertions=JUDGE_ASSERTIONS))
    assert (result.exit_code, cause in result.stderr, Job.objects.count()) == (code, True, 0)


def test_run_judgments_file_is_accepted_by_agreement(run, cli, working_directory):
    judge = build_script_command("print('maybe' if 'order 3' in prompt else 'no' if 'order 0' in prompt else 'yes')")
    options = ("--judge-model", "exec", "--exec-cmd", judge, "--judgments", "answers.jsonl")
    assert run(*options, cases=build_support_cases(4, assertions=JUDGE_ASSERTIONS)).exit_code == 1
    labels = [f"c{n},{JUDGE_ASSERTIONS[0]['value']},simulated,{'yes' if n else 'no'}" for n in range(4)]
    (working_directory / "labels.csv").write_text("\n".join(["output_id,criterion,rater,score", *labels]))
    measured = cli("agreement", "--labels", "labels.csv", "--judgments", "answers.jsonl", "--json")
    (judge_result,) = json.loads(measured.stdout)["criteria"][0]["judges"]
    assert (
        judge_result["judge"],
        judge_result["items"],
        judge_result["errors"],
        judge_result["cohen_kappa"]["value"],
    ) == ("exec", 3, 1, 1)


def test_run_accepts_eval_lab_run_file_as_baseline(run, working_directory):
    checks = [{"id": "a", "type": "max_words", "value": "30"}, *JUDGE_ASSERTIONS]
    cases = build_support_cases(2, assertions=checks)
    cells = [
        {"variantId": "long", "caseId": f"c{n}", "output": "x", "pass": False, "ms": 12}
        | {
            "results": [
                {"assertionId": "a", "pass": n == 0, "detail": ""},
                {"assertionId": "j", "pass": False, "detail": ""},
            ]
        }
        for n in range(2)
    ]
    old = {"id": "r1", "createdAt": 1798885000000, "model": "demo", "variants": [LONG], "cases": cases, "cells": cells}
    (working_directory / "old.json").write_text(json.dumps(old))
    changes = json.loads(run("--json", "--baseline", "old.json", variants=[LONG], cases=cases).stdout)["changes"]
    assert (changes["regressed"], changes["changed"]) == ([{"case_id": "c0", "system": "long"}], [])


@pytest.mark.parametrize(
    ("options", "config", "cause"),
    [
        (["--baseline", "absent.json"], {}, "absent.json"),
        (["--baseline", "suite.json"], {}, "is not a run file"),
        (["--out", "suite.json"], {}, "would be overwritten"),
        (["--regressions-only"], {}, "needs --baseline"),
        ([], {"variants": [{"id": "v", "prompt": "{{question}}"}]}, "suite.json: prompt v, step write: unknown"),
        ([], {"cases": build_support_cases(1, assertions=[{"type": "python", "value": "1"}])}, "unknown check type"),
        ([], {"model": "exec", "execCmd": "touch ran"}, "execCmd: unknown key"),
        ([], {"model": "exec"}, "--exec-cmd"),
    ],
)
def test_run_exits_2_before_any_call_when_input_is_invalid(run, working_directory, options, config, cause):
    result = run(*options, **config)
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert not Job.objects.exists() and not (working_directory / "ran").exists()


def test_run_rejects_regressions_only_when_split_differs_or_suite_has_no_checks(run):
    cases = [*build_support_cases(1), build_support_cases(2, split="holdout")[1]]
    run("--out", "run.json", "--split", "dev", cases=cases)
    only = ("--baseline", "run.json", "--regressions-only")
    assert run(*only, "--split", "holdout", cases=cases).exit_code == 2
    assert run(*only, cases=build_support_cases(1, assertions=[])).exit_code == 2


def test_run_rejects_regressions_only_when_baseline_has_no_common_case(run):
    run("--out", "run.json", cases=[{"id": "other", "input": "Hi", "constraints": {}}])
    assert run("--baseline", "run.json", "--regressions-only").exit_code == 2


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--model", "exec", "--exec-cmd", build_script_command("print(prompt)")], 0),
        (["--model", "exec", "--exec-cmd", build_script_command("print('ok'); sys.exit('order 0' in prompt)")], 1),
        (["--model", "exec", "--exec-cmd", build_script_command("sys.exit(1)")], 4),
        (["--model", "exec", "--exec-cmd", "./absent"], 4),
        (["--model", "anthropic"], 4),
    ],
)
def test_run_exits_4_and_writes_no_run_file_when_model_is_unusable(run, working_directory, options, code):
    assert run(*options, "--out", "run.json").exit_code == code
    assert (working_directory / "run.json").exists() is (code != 4)


@pytest.mark.parametrize("strategy", ["v2", "mine.txt"])
def test_generate_writes_outputs_that_evaluate_grades_as_the_server_did(cli, working_directory, project, strategy):
    (working_directory / "cases.jsonl").write_text("\n".join(map(json.dumps, build_notification_cases(6))))
    (working_directory / "mine.txt").write_text("Calmly announce this.\n{{brief}}\n")
    result = cli("generate", "--cases", "cases.jsonl", "--strategy", strategy, "--model", "demo", "--output", "o.jsonl")
    rows = list(map(json.loads, (working_directory / "o.jsonl").read_text().splitlines()))
    assert (result.exit_code, [row["case_id"] for row in rows]) == (0, [f"n{n}" for n in range(6)])
    assert all(row["title"] and row["body"] for row in rows)
    card = json.loads(cli("evaluate", "--cases", "cases.jsonl", "--outputs", "o.jsonl", "--json").stdout)
    assert card["checks"] == project.runs.get().totals["checks"]


def test_generate_writes_a_failure_as_an_error(cli, working_directory):
    (working_directory / "cases.json").write_text(json.dumps(build_support_cases(2)))
    (working_directory / "p.txt").write_text("{{input}}")
    model = ["--model", "exec", "--exec-cmd", build_script_command("print('ok'); sys.exit('order 0' in prompt)")]
    assert cli("generate", "--cases", "cases.json", "--strategy", "p.txt", "--output", "o.jsonl", *model).exit_code == 1
    failed, written = map(json.loads, (working_directory / "o.jsonl").read_text().splitlines())
    assert ("output" in failed, "error" in failed, written["output"]) == (False, True, "ok")


def test_run_accepts_eval_lab_configurations(cli, reference):
    def run_config(name, *options):
        return cli("run", "--config", reference / "formats/eval-lab" / name, *options)

    assert "24 of 24 passed" in run_config("benchmark.config.json").stdout
    assert run_config("eval.config.json").exit_code == 1
    assert run_config("eval.config.baseline.json", "--out", "run.json").exit_code == 0
    regressed = run_config("eval.config.regressed.json", "--baseline", "run.json")
    assert (regressed.exit_code, "regressed: c1 (v1)\n" in regressed.stdout) == (1, True)


def test_run_rejects_judge_assertions_when_judge_model_is_missing(run, standin):
    result = run("--model", SONNET, cases=build_support_cases(1, assertions=JUDGE_ASSERTIONS))
    assert (result.exit_code, "--judge-model" in result.stderr, standin.calls) == (2, True, 0)


def test_run_uses_a_different_judge_model_for_a_bare_provider_name(run, standin):
    standin.answer = lambda request: request.build_verdict("yes")
    assert run(model="anthropic", cases=build_support_cases(1, assertions=JUDGE_ASSERTIONS)).exit_code == 0
    assert [request.body["model"] for request in standin.requests] == ["claude-haiku-5-5", "claude-sonnet-5-6"]
