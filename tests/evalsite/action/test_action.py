"""Run `action.yml` and this repository's workflow, simulating GitHub's runner."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from evalcore.errors import InputError
from evalsite.action.__main__ import main
from evalsite.action.arguments import build_arguments

ROOT = Path(__file__).parents[3]
ACTION = YAML(typ="safe").load(ROOT / "action.yml")
JOBS = YAML(typ="safe").load(ROOT / ".github/workflows/prompts.yml")["jobs"]
EVENT = {"pull_request": {"number": 7, "base": {"sha": "b" * 40}, "head": {"sha": "a" * 40, "label": "fork:main"}}}
[SCRIPT] = [step for step in ACTION["runs"]["steps"] if step.get("id") == "evalsite"]
EXPRESSION = re.compile(r"\$\{\{ (.+?) \}\}")


@pytest.fixture
def run_action(tmp_path, installed, github):
    """Runs the action's script in bash, with its own `env`. Returns the process and the step's outputs."""
    (tmp_path / "evalsite-venv").symlink_to(sys.prefix)
    (tmp_path / "event.json").write_text(json.dumps(EVENT))

    def run_script(inputs):
        assert inputs.keys() <= ACTION["inputs"].keys()
        context = {"runner.temp": str(tmp_path), "github.token": "workflow"}
        for name, declared in ACTION["inputs"].items():
            value = inputs.get(name, declared.get("default", ""))
            text = value if isinstance(value, str) else json.dumps(value)
            context[f"inputs.{name}"] = EXPRESSION.sub(lambda match: context[match[1]], text)
        files = {
            "GITHUB_OUTPUT": "outputs",
            "GITHUB_STEP_SUMMARY": "summary",
            "GITHUB_EVENT_PATH": "event.json",
            "RUNNER_TEMP": "",
        }
        env = installed.env | {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": "team/app"}
        env |= {name: str(tmp_path / file) for name, file in files.items()}
        env |= {name: context[EXPRESSION.fullmatch(value)[1]] for name, value in SCRIPT["env"].items()}
        process = subprocess.run(["bash", "-e", "-c", SCRIPT["run"]], env=env, cwd=ROOT, capture_output=True, text=True)
        return process, dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())

    return run_script


def get_step_inputs(job):
    return [step["with"] for step in JOBS[job]["steps"] if step.get("uses") == "./"]


@pytest.mark.process
def test_workflow_passes_the_good_prompt_and_fails_the_regressed_one(run_action, github, tmp_path):
    results = [run_action(inputs) for inputs in get_step_inputs("good-passes-and-regressed-fails")]

    assert [(process.returncode, outputs["result"]) for process, outputs in results] == [(0, "passed"), (1, "failed")]
    assert "damaged-lamp" in (tmp_path / "summary").read_text()
    assert github.comments == []


@pytest.mark.process
def test_action_updates_one_comment_and_passes_no_input_to_the_shell(run_action, github, tmp_path):
    [inputs] = get_step_inputs("gate")
    process, outputs = run_action(inputs)
    assert (process.returncode, outputs["exit-code"]) == (0, "0"), process.stdout
    assert "The gate passed" in github.comments[0]["body"]

    hostile = f'--help"; touch {tmp_path}/made; echo "$(touch {tmp_path}/made) @team'
    process, outputs = run_action({"policy": inputs["policy"], "run": hostile, "comment-key": "ci"})
    [comment] = github.comments
    assert (process.returncode, outputs["result"], (tmp_path / "made").exists()) == (2, "bad-input", False)
    assert "no run named" in comment["body"] and "passed" not in comment["body"] and "@team" not in comment["body"]
    assert re.fullmatch(r"::stop-commands::(\w+)\n.*@team.*\n::\1::\n::error::[^\n]+\n", process.stdout, re.DOTALL)


@pytest.mark.process
def test_action_reports_an_error_when_url_or_token_is_missing(run_action, github):
    [inputs] = get_step_inputs("gate")
    process, outputs = run_action(inputs | {"token": "evs_secret", "url": ""})

    assert (process.returncode, outputs["result"]) == (2, "bad-input")
    assert "url is empty" in github.comments[0]["body"]

    process, outputs = run_action(inputs | {"url": github.url})
    assert (outputs["result"], "from a fork" in process.stdout) == ("could-not-run", True)


def test_action_exits_4_when_the_command_crashes(tmp_path, monkeypatch):
    monkeypatch.setattr("evalsite.action.__main__._run_command", lambda *inputs: (1, []))
    (tmp_path / "event").write_text("{}")
    files = {"GITHUB_EVENT_PATH": "event", "GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "outputs"}
    environment = {name: str(tmp_path / file) for name, file in (files | {"RUNNER_TEMP": ""}).items()}

    assert main(environment | {"INPUT_POLICY": "p"}) == 4
    assert "result=could-not-run" in (tmp_path / "outputs").read_text()


def test_action_passes_every_input_through_the_environment():
    steps = ACTION["runs"]["steps"]

    assert [step for step in steps if "${{" in step.get("run", "")] == []
    assert SCRIPT["env"] == {
        f"INPUT_{name.upper().replace('-', '_')}": f"${{{{ inputs.{name} }}}}" for name in ACTION["inputs"]
    }


def test_build_arguments_uses_pull_request_commits_for_review():
    inputs = {"INPUT_MANIFEST": "m.json", "INPUT_MODEL": "demo", "INPUT_PROMPT": "a=1.md\nb=2.md\n"}

    assert build_arguments(inputs, EVENT, Path("r.md")) == [
        *("review", "--markdown-report=r.md", f"--base={'b' * 40}", f"--head={'a' * 40}"),
        *("--manifest=m.json", "--model=demo", "--prompt=a=1.md", "--prompt=b=2.md"),
    ]


def test_build_arguments_qualifies_the_branch_of_a_fork():
    assert "--branch=fork:main" in build_arguments({"INPUT_POLICY": "p", "INPUT_OUTPUTS": "o"}, EVENT, Path("r.md"))


@pytest.mark.parametrize("event", ["workflow_run", "issue_comment", "repository_dispatch", "check_suite"])
def test_build_arguments_never_infers_main_for_a_tag_or_branchless_event(event):
    inputs = {"INPUT_POLICY": "p", "INPUT_OUTPUTS": "o", "GITHUB_REF_NAME": "main", "GITHUB_EVENT_NAME": "push"}
    later = inputs | {"GITHUB_EVENT_NAME": event}

    assert "--branch=main" in build_arguments(inputs, {}, Path("r.md"))
    assert "--branch=tag:main" in build_arguments(inputs | {"GITHUB_REF_TYPE": "tag"}, {}, Path("r.md"))
    assert "--branch=topic" in build_arguments(later | {"INPUT_BRANCH": "topic"}, {}, Path("r.md"))
    with pytest.raises(InputError, match="give the input branch"):
        build_arguments(later, {}, Path("r.md"))


@pytest.mark.parametrize(
    "given",
    [{}, {"POLICY": "p", "CONFIG": "c"}, {"POLICY": "p", "CASES": "c"}, {"CONFIG": "c", "REGRESSIONS_ONLY": "yes"}],
)
def test_build_arguments_rejects_inapplicable_inputs(given):
    with pytest.raises(InputError):
        build_arguments({f"INPUT_{name}": value for name, value in given.items()}, EVENT, Path("r.md"))


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_the_workflows_and_the_action():
    workflows = [os.fspath(path) for path in (ROOT / ".github/workflows").iterdir()]
    checked = subprocess.run(["actionlint", *workflows], cwd=ROOT, capture_output=True, text=True)

    assert (checked.returncode, checked.stdout) == (0, "")
