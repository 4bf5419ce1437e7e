"""Every command, cold, in the order of a project's life."""

import shlex
import time
from contextlib import chdir
from pathlib import Path

import click

from benchmarks.harness import print_result, run_command, start_server
from evalsite.cli.main import main
from testkit.git_repository import GitCheckout

FILES = "--rubric rubric.json --labels labels.jsonl --judgments judgments.jsonl"
RUN = "--run latest"
CRITERION = "--criterion quality-0"
# The exit codes besides 0 that are a result, and no failure to run.
VERDICTS = {"run": (1,), "gate": (1, 3), "ci": (1, 3), "worker": (4,)}
# Exporting scores spends a run's audit labels, which the proposals on `latest` need.
LINES = f"""
evaluate --cases cases.jsonl --outputs outputs.jsonl --json-report report.json
compare report.json report.json
agreement {FILES}
estimate {FILES} --sample random
lint cases.jsonl
generate --cases cases.jsonl --strategy v1 --model demo --output generated.jsonl --run generated
run --config suite.json
push {RUN} --cases cases.jsonl --outputs outputs.jsonl
import judgments judgments.jsonl {RUN} --rubric rubric.json
import labels labels.jsonl {RUN} --rubric rubric.json --sample random
judge {RUN} --judge judge.json --wait
report {RUN} --json
gate {RUN} --policy policy.json --baseline baseline
ci {RUN} --cases cases.jsonl --outputs outputs.jsonl --policy policy.json --baseline baseline
estimate {RUN}
plan {RUN} {CRITERION} --labels 10
map {CRITERION} --judge judge-0 --judge judge-1
escalate {RUN} {CRITERION} --target 0.5
improve --judge offline {CRITERION}
export outputs --run baseline
export labels --run baseline
export judgments --run baseline
export scores --run baseline
project list
token list
user list
password --link
doctor
worker --check
backup backup.zip
restore backup.zip --overwrite
""".strip().splitlines()
REVIEW = "review --base main --manifest evals/manifest.json --model demo"
SERVERS = ["serve", "demo --no-browser"]


def time_commands(directory: Path) -> None:
    with chdir(directory):
        for line in LINES:
            _time_command(line)
    checkout = GitCheckout(directory / "checkout")
    checkout.commit_weaker_reply_prompt()
    with chdir(checkout.root):
        _time_command(REVIEW)
    for line in SERVERS:
        start = time.perf_counter()
        with start_server(*line.split()):
            print_result(f"  command: {line}, until it listens", time.perf_counter() - start, "s")


def find_untimed_commands() -> set[str]:
    timed = {line.split()[0] for line in [*LINES, REVIEW, *SERVERS]}
    return set(main.list_commands(click.Context(main))) - timed


def _time_command(line: str) -> None:
    words = shlex.split(line)
    result = run_command(*words, exits=(0, *VERDICTS.get(words[0], ())))
    print_result(f"  command: {line[:44]} ({result.megabytes:.0f} MB)", result.seconds, "s")
