"""The prompt loop: a small suite from a cold command, pages of 4 variants by 10,000 cases, and call rates."""

import json
import os
import statistics
from functools import partial
from pathlib import Path

import httpx2

from benchmarks import peers
from benchmarks.harness import measure_median_seconds, print_result, run_command, start_server, use_scratch_directory
from evalsite.startup import initialize_runtime
from testkit import workload
from testkit.standin import StandIn

LATENCY = 0.2
STYLES = ("Be friendly and concise.", "Be formal and concise.", "Be friendly.", "Be brief.")


def write_suite(directory: Path, cases: int, styles: tuple[str, ...]) -> Path:
    checks = [{"type": "max_words", "value": 45}, {"type": "regex", "value": "hello|dear|thanks"}, *workload.CHECKS[4:]]
    checks += [{"type": "contains", "value": "parcel"}, {"type": "max_chars", "value": 400}]
    config = {
        "variants": [{"id": f"v{n}", "prompt": style + "\n{{input}}"} for n, style in enumerate(styles)],
        "cases": [case | {"assertions": checks} for case in workload.build_cases(cases)],
    }
    path = directory / f"suite-{cases}.json"
    path.write_text(json.dumps(config))
    return path


def time_cold_runs(directory: Path) -> None:
    def run() -> float:
        return run_command("run", "--config", write_suite(directory, 12, STYLES[:2])).seconds

    print_result("run, 24 cells, cold command, new data directory", run(), "s", at_most=peers.COLD_RUN)
    print_result("run, 24 cells, cold command", statistics.median(run() for _ in range(5)), "s", at_most=peers.COLD_RUN)


def time_large_runs(directory: Path) -> None:
    for name, styles in ("before", STYLES), ("after", STYLES[::-1]):
        result = run_command("run", "--config", write_suite(directory, 10_000, styles), "--run", name, exits=(1,))
    print_result("run, 40,000 cells on the demo model", result.seconds, "s")
    print_result("run, 40,000 cells on the demo model, peak memory", result.megabytes, "MB", at_most=300)


def time_generation_rates(directory: Path) -> None:
    """From the first request to the last stored output, against the judge engine's targets."""
    initialize_runtime()
    from cases.models import Run

    for limit, target in (256, peers.CALLS_256), (64, 2000 / 64 * LATENCY / 0.9):
        with StandIn(LATENCY, keep=False) as standin:
            os.environ.update(standin.env)
            options = ["--model", "anthropic:claude-haiku-5-5", "--concurrency", limit, "--run", f"rate-{limit}"]
            run_command("run", "--config", write_suite(directory, 500, STYLES), *options, exits=(1,))
        run = Run.objects.get(name=f"rate-{limit}", item_count=2000, generation__job__isnull=False)
        seconds = (run.generation.job.ended_at or run.created_at).timestamp() - (standin.first_at or 0)
        print_result(f"2,000 generations at 200 ms, {limit} in flight", seconds, "s", at_most=target)


def time_pages() -> None:
    initialize_runtime()
    from projects.access import get_operator
    from projects.secrets import issue_sign_in_path

    with start_server() as served, httpx2.Client(base_url=served.url, timeout=60) as browser:
        browser.get(issue_sign_in_path(get_operator()))
        run = "/p/default/prompts/runs/8/"
        for name, address in {
            "matrix": run,
            "matrix, last page of failures": run + "?show=failing&page=400",
            "cell": run + "cell/?case=c9999&system=v3",
            "side by side": run + "sides/",
            "regressions against another such run": run + "regressions/",
            "history": "/p/default/prompts/history/2/",
            "editor, with its estimate": "/p/default/prompts/run/",
        }.items():
            seconds = measure_median_seconds(partial(lambda at: browser.get(at).raise_for_status(), address))
            print_result(f"4 variants by 10,000 cases: {name}", seconds * 1000, "ms", at_most=300)
        print_result("the server's peak memory", served.get_peak_megabytes(), "MB", at_most=300)


def main() -> None:
    with use_scratch_directory() as directory:
        time_cold_runs(directory)
        time_large_runs(directory)
        time_pages()
        time_generation_rates(directory)


if __name__ == "__main__":
    main()
