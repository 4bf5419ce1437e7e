import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalcore.errors import EvalsiteError, ForbiddenError, InputError
from evalsite.action.arguments import build_arguments, get_boolean_input, get_input, select_command
from evalsite.action.github import PullRequest, format_annotation, truncate_summary, upsert_comment
from evalsite.cli.error_reports import render_error_markdown

RESULT_BY_EXIT_CODE = {0: "passed", 1: "failed", 2: "bad-input", 3: "inconclusive", 4: "could-not-run"}
MAX_ANNOTATIONS = 10  # GitHub shows no more for one step
# An empty input does not override the job's environment variable.
VARIABLE_BY_INPUT = {
    "url": "EVALSITE_URL",
    "token": "EVALSITE_TOKEN",
    "anthropic-api-key": "ANTHROPIC_API_KEY",
    "openai-api-key": "OPENAI_API_KEY",
}


def main(environment: Mapping[str, str]) -> int:
    event = json.loads(Path(environment["GITHUB_EVENT_PATH"]).read_bytes())
    report = Path(tempfile.mkdtemp(prefix="evalsite-", dir=environment["RUNNER_TEMP"])) / "report.md"
    should_comment = False
    try:
        should_comment = get_boolean_input(environment, "comment")
        exit_code, errors = _run_command(
            build_arguments(environment, event, report), _build_command_environment(environment)
        )
    except EvalsiteError as error:
        exit_code, errors = error.exit_code, [str(error)]

    for cause in errors[:MAX_ANNOTATIONS]:
        print(format_annotation("error", cause.strip()))
    if not report.exists():
        exit_code = 2 if exit_code == 2 else 4  # a Python crash exits 1, which would mean a failed gate
        # Replace any earlier commit's result in the comment.
        report.write_text(render_error_markdown(exit_code, errors), encoding="utf-8")
    markdown = report.read_text(encoding="utf-8")
    _append_line(environment["GITHUB_STEP_SUMMARY"], truncate_summary(markdown))
    _append_line(
        environment["GITHUB_OUTPUT"],
        f"exit-code={exit_code}\nresult={RESULT_BY_EXIT_CODE.get(exit_code, 'could-not-run')}\nreport={report}",
    )
    if should_comment and "pull_request" in event:
        _post_comment(environment, event, markdown)
    return exit_code


def _build_command_environment(environment: Mapping[str, str]) -> dict[str, str]:
    variables = {name: value for name, value in environment.items() if not name.startswith("INPUT_")}
    variables |= {
        variable: value for name, variable in VARIABLE_BY_INPUT.items() if (value := get_input(environment, name))
    }
    if variables.get("EVALSITE_TOKEN") and not variables.get("EVALSITE_URL"):
        raise InputError("a token is given, but the input url is empty")
    if variables.get("EVALSITE_URL") and not variables.get("EVALSITE_TOKEN"):
        raise ForbiddenError(
            "the input token is empty. Check the secret's name. "
            "A pull request from a fork or from Dependabot gets no secrets"
        )
    # The review's directory is saved in GitHub's cache, which must not contain or overwrite other runs.
    home = "evalsite-review-home" if select_command(environment) == "review" else "evalsite-home"
    variables.setdefault("EVALSITE_HOME", str(Path(environment["RUNNER_TEMP"], home)))
    return variables


def _run_command(arguments: list[str], variables: Mapping[str, str]) -> tuple[int, list[str]]:
    """Run `evalsite` with `arguments`. Return its exit code and error messages."""
    # The log contains model outputs, which the runner must not interpret as workflow commands.
    resume_token, errors = secrets.token_hex(16), []
    print(f"::stop-commands::{resume_token}", flush=True)
    command = [str(Path(sys.executable).with_name("evalsite")), *arguments]
    with subprocess.Popen(
        command, env=variables, stderr=subprocess.PIPE, encoding="utf-8", errors="replace"
    ) as process:
        for line in process.stderr or ():
            print(line, end="", flush=True)
            if line.startswith("Error: "):
                errors.append(line.removeprefix("Error: "))
    print(f"\n::{resume_token}::", flush=True)
    return process.returncode, errors


def _append_line(path: str, text: str) -> None:
    with Path(path).open("a", encoding="utf-8") as file:
        file.write(text + "\n")


def _post_comment(environment: Mapping[str, str], event: Mapping[str, Any], markdown: str) -> None:
    pull_request = event["pull_request"]
    try:
        upsert_comment(
            environment["GITHUB_API_URL"],
            get_input(environment, "github-token"),
            PullRequest(environment["GITHUB_REPOSITORY"], pull_request["number"], pull_request["head"]["sha"]),
            get_input(environment, "comment-key") or select_command(environment),
            markdown,
        )
    except EvalsiteError as error:
        print(format_annotation("warning", f"The result is in the job summary, but not in a comment. {error}."))


if __name__ == "__main__":
    sys.exit(main(os.environ))
