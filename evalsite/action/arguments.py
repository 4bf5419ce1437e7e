"""Convert the action's inputs to command-line arguments, which are never passed through a shell."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalcore.errors import InputError

_GATE_OPTIONS = ["project", "run", "policy", "baseline", "baseline-branch", "judge"]
# For each command, the inputs that become options of the same name.
OPTIONS = {
    "gate": _GATE_OPTIONS,
    "ci": [*_GATE_OPTIONS, "cases", "dataset", "outputs", "branch"],
    "run": ["project", "config", "model", "baseline", "out", "exec-cmd"],
    "review": ["project", "manifest", "model", "base", "head", "prompt", "budget", "daily-budget"],
}
FLAGS = {
    "gate": ["allow-missing-baseline"],
    "ci": ["allow-missing-baseline"],
    "run": ["regressions-only"],
    "review": [],
}
MULTILINE_INPUTS = {"judge", "prompt"}
COMMAND_BY_INPUT = {"policy": "gate", "config": "run", "manifest": "review"}
# For other events, GITHUB_REF_NAME is the default branch, whichever branch is checked out.
EVENTS_WITH_A_BRANCH = {
    "create",
    "deployment",
    "deployment_status",
    "merge_group",
    "push",
    "release",
    "schedule",
    "workflow_dispatch",
}


def get_input(environment: Mapping[str, str], name: str) -> str:
    return environment.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def get_boolean_input(environment: Mapping[str, str], name: str) -> bool:
    value = get_input(environment, name).lower()
    if value not in ("", "true", "false"):
        raise InputError(f"the input {name} must be true or false")
    return value == "true"


def select_command(environment: Mapping[str, str]) -> str:
    commands = [command for name, command in COMMAND_BY_INPUT.items() if get_input(environment, name)]
    if len(commands) != 1:
        raise InputError("give exactly one of the inputs policy (the gate), config (a run) and manifest (a review)")
    return "ci" if commands == ["gate"] and get_input(environment, "outputs") else commands[0]


def build_arguments(environment: Mapping[str, str], event: Mapping[str, Any], report: Path) -> list[str]:
    command = select_command(environment)
    all_inputs = {name for names in (*OPTIONS.values(), *FLAGS.values()) for name in names}
    for name in sorted(all_inputs - {*OPTIONS[command], *FLAGS[command]}):
        if get_input(environment, name):
            raise InputError(f"the input {name} does not apply to `evalsite {command}`")
    values = _get_default_options(command, environment, event)
    values |= {name: value for name in OPTIONS[command] if (value := get_input(environment, name))}
    arguments = [command, f"--markdown-report={report}"]
    for name, value in values.items():
        parts = value.splitlines() if name in MULTILINE_INPUTS else [value]
        # Joined by "=", a value that begins with a dash cannot become an option.
        arguments += [f"--{name}={part.strip()}" for part in parts if part.strip()]
    return arguments + [f"--{name}" for name in FLAGS[command] if get_boolean_input(environment, name)]


def _get_default_options(command: str, environment: Mapping[str, str], event: Mapping[str, Any]) -> dict[str, str]:
    pull_request = event.get("pull_request")
    head = pull_request["head"]["sha"] if pull_request else environment.get("GITHUB_SHA", "")
    if command == "review":
        return {"base": pull_request["base"]["sha"] if pull_request else event.get("before", ""), "head": head}
    if command == "ci":
        # The label includes the owner, so a fork's `main` cannot become the baseline for `main`.
        return {
            "branch": pull_request["head"]["label"] if pull_request else _get_event_branch(environment),
            "commit": head,
        }
    return {}


def _get_event_branch(environment: Mapping[str, str]) -> str:
    event, name = environment.get("GITHUB_EVENT_NAME"), environment.get("GITHUB_REF_NAME", "")
    if event not in EVENTS_WITH_A_BRANCH and not get_input(environment, "branch"):
        raise InputError(f"on {event}, give the input branch, or these outputs would become the baseline of {name}")
    return f"tag:{name}" if environment.get("GITHUB_REF_TYPE") == "tag" else name
