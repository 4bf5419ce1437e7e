"""The judge engine against a loopback stand-in with 200 ms latency: rate, memory, faults and `kill -9`.

`python -m benchmarks.judging large` adds 100,000 judgments, which take a few minutes.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from django.db import connection

from benchmarks import peers
from benchmarks.harness import CommandResult, measure_median_seconds, print_result, run_command, use_scratch_directory
from evalsite.startup import initialize_runtime
from testkit.processes import EXECUTABLE
from testkit.standin import RecordedRequest, StandIn

LATENCY = 0.2
FAULTS = ("429", "529", "500", "reset", "cut_body", "max_tokens", "refusal")
RUBRIC = {
    "name": "notification",
    "criteria": [
        {
            "id": "good",
            "question": "Is the notification clear, specific and friendly, with no misleading claim?",
            "scale": "binary",
            "levels": [{"value": "fail"}, {"value": "pass"}],
        }
    ],
}


@contextmanager
def push_benchmark_run(directory: Path, name: str, count: int) -> Iterator[tuple[StandIn, list[object]]]:
    """Push `count` unique outputs, then yield a stand-in and the arguments that judge them."""
    text = "Hello, your order {} of desk lamps for {} has left our depot and arrives on Friday. Tap to track it."
    rows = ({"case_id": f"c{n}", "input": f"Order {n}", "output": text.format(n, name)} for n in range(count))
    (directory / "outputs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run_command("push", "--run", name, "--outputs", directory / "outputs.jsonl")
    judge = directory / "judge.json"
    judge.write_text(json.dumps({"name": "bench", "rubric": RUBRIC, "model": "anthropic:claude-haiku-5-5"}))
    with StandIn(LATENCY, keep=False) as standin:
        os.environ.update(standin.env)
        yield standin, ["judge", "--run", name, "--judge", judge, "--wait", "--json"]


def measure_call_span(standin: StandIn, result: CommandResult, count: int) -> float:
    """Return the seconds from the first request to the last result. Raise unless `count` are stored."""
    initialize_runtime()
    from judging.models import JudgeRun, Judgment

    judge_run = JudgeRun.objects.get(pk=json.loads(result.stdout)["id"])
    stored = Judgment.objects.filter(item__run=judge_run.run, score=1).count()
    if stored != count:
        raise RuntimeError(f"{stored} of {count} judgments were stored as the stand-in gave them.")
    return judge_run.job.ended_at.timestamp() - standin.first_at


def time_call_rates(directory: Path) -> None:
    for limit, target in ((256, peers.CALLS_256), (64, 2000 / 64 * LATENCY / 0.9), (None, None)):
        with push_benchmark_run(directory, f"rate-{limit}", 2000) as (standin, judge):
            result = run_command(*judge, *(["--concurrency", limit] if limit else []))
            setting = f"{limit} in flight" if limit else "default concurrency"
            print_result(f"2,000 judgments, {setting}", measure_call_span(standin, result, 2000), "s", at_most=target)
    print_result("  memory", result.megabytes, "MB", at_most=300)


def time_fault_recovery(directory: Path) -> None:
    def inject_fault(request: RecordedRequest) -> str | None:
        number = int(request.sections["input"].split()[-1])
        return FAULTS[number // 5 % len(FAULTS)] if request.attempt == 1 and number % 5 == 0 else None

    with push_benchmark_run(directory, "faults", 300) as (standin, judge):
        standin.fault, standin.retry_after = inject_fault, "1"
        result = run_command(*judge, "--concurrency", 16)
        print_result(
            "300 judgments, 60 first calls faulty, 16 in flight",
            measure_call_span(standin, result, 300),
            "s",
            at_most=15,
        )


def time_crash_recovery(directory: Path) -> None:
    with push_benchmark_run(directory, "crash", 300) as (standin, judge):
        words = [EXECUTABLE, *map(str, judge), "--concurrency", "16"]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while standin.calls < 150 and process.poll() is None:
                time.sleep(0.01)
            process.kill()
        result = run_command(*words[1:])
        measure_call_span(standin, result, 300)
        print_result("Calls paid twice after kill -9, 16 in flight", standin.calls - 300, "calls", at_most=32)
        print_result("  the next command's time to finish the run", result.seconds, "s", at_most=30)


def time_large_run(directory: Path) -> None:
    with push_benchmark_run(directory, "large", 100_000) as (standin, judge):
        result = run_command(*judge, "--concurrency", 256)
        rate = 100_000 / measure_call_span(standin, result, 100_000)
        print_result("100,000 judgments, 256 in flight", rate, "a second", at_least=2000 / peers.CALLS_256)
        print_result("  memory", result.megabytes, "MB", at_most=300)
    time_pages(json.loads(result.stdout))


def time_pages(progress: dict) -> None:
    from django.test import Client

    from projects.access import get_operator

    client = Client(SERVER_NAME="localhost")
    client.force_login(get_operator())
    for path in ("", f"versions/{progress['version_id']}/", "start/", f"runs/{progress['id']}/"):
        get = partial(client.get, f"/p/default/judges/{path}")
        if get().status_code != 200:
            raise RuntimeError(f"judges/{path} did not open.")
        print_result(f"  the page judges/{path}", measure_median_seconds(get) * 1000, "ms", at_most=300 if path else 50)


def main() -> None:
    with use_scratch_directory() as directory:
        for measure in (
            time_call_rates,
            time_fault_recovery,
            time_crash_recovery,
            *([time_large_run] if "large" in sys.argv else []),
        ):
            measure(directory)
        connection.close()


if __name__ == "__main__":
    main()
