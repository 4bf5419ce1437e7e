"""How judging scales from one Celery worker to several, on PostgreSQL and Redis.

The limit on calls in flight is set so high that the workers' processor time is what holds them back.
"""

import os
import time
from contextlib import ExitStack
from unittest.mock import patch

from benchmarks.harness import print_result, run_command, run_in_background, start_server, start_services
from benchmarks.judging import measure_call_span, push_benchmark_run
from testkit.processes import EXECUTABLE

JUDGMENTS = 15_000
WARM_UP_SECONDS = 4


def main() -> None:
    with start_services() as directory:
        token = run_command("token", "create").stdout.strip()
        for workers in (1, 2, 4):
            with ExitStack() as stack:
                standin, judge = stack.enter_context(push_benchmark_run(directory, f"workers-{workers}", JUDGMENTS))
                for _ in range(workers):
                    stack.enter_context(run_in_background(EXECUTABLE, "worker"))
                # Through a server, or the command would make calls too.
                url = stack.enter_context(start_server()).url
                stack.enter_context(patch.dict(os.environ, EVALSITE_URL=url, EVALSITE_TOKEN=token))
                time.sleep(WARM_UP_SECONDS)
                ended = run_command(*judge, "--concurrency", 1024)
                rate = JUDGMENTS / measure_call_span(standin, ended, JUDGMENTS)
            print_result(f"{JUDGMENTS:,} judgments, workers: {workers}", rate, "a second")
            print_result("  calls made twice", standin.calls - JUDGMENTS, "calls", at_most=0)


if __name__ == "__main__":
    main()
