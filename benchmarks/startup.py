"""From the first start on an empty data directory to the first page, and the memory of a server at rest."""

import statistics
import subprocess
import time

import httpx2
import psutil

from benchmarks import peers
from benchmarks.harness import measure_median_seconds, print_result, run_command, use_scratch_directory
from testkit.processes import EXECUTABLE

REST_SECONDS = 5


def time_first_start(*arguments: str) -> tuple[float, float]:
    """Return the seconds from process start to the first page, and the idle memory in megabytes."""
    with use_scratch_directory(), httpx2.Client(follow_redirects=True, timeout=120) as browser:
        start = time.perf_counter()
        words = [EXECUTABLE, *arguments, "--port", "0"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                assert server.stdout
                browser.get(server.stdout.readline().split()[-1]).raise_for_status()
                seconds = time.perf_counter() - start
                return seconds, _measure_idle_megabytes(psutil.Process(server.pid))
            finally:
                server.terminate()


def _measure_idle_megabytes(process: psutil.Process) -> float:
    while process.cpu_percent(REST_SECONDS) > 3:
        pass
    return sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]) / 2**20


def main() -> None:
    for arguments in (["serve"], ["demo", "--no-browser"]):
        seconds, megabytes = zip(*(time_first_start(*arguments) for _ in range(3)), strict=True)
        print_result(
            f"{arguments[0]}: first start to first page", statistics.median(seconds), "s", at_most=peers.FIRST_START
        )
        print_result(f"{arguments[0]}: memory at rest, worker included", max(megabytes), "MB", at_most=150)
    with use_scratch_directory():
        print_result("a local command on an empty data directory", run_command("token", "list").seconds, "s")
        print_result("the same on a prepared one", measure_median_seconds(lambda: run_command("token", "list")), "s")


if __name__ == "__main__":
    main()
