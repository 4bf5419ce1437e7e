"""What the benchmarks share. Run one as `python -m benchmarks.NAME`.

Set `EVALSITE_BENCH_POSTGRES` to a PostgreSQL address to measure there, in a scratch database, instead of SQLite.
"""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg

from testkit.processes import EXECUTABLE, find_free_port


def get_reference_directory() -> Path:
    if not os.environ.get("EVALSITE_REFERENCE"):
        print("Skipped: EVALSITE_REFERENCE does not name the directory of public reference data.")
        sys.exit(0)
    return Path(os.environ["EVALSITE_REFERENCE"]).resolve()


def print_result(
    name: str, measured: float, unit: str, at_most: float | None = None, at_least: float | None = None
) -> None:
    """Print one result, with its target where it has one."""
    target = ""
    if at_most is not None:
        target = f"{'met' if measured <= at_most else 'MISSED'}: at most {at_most:g}"
    if at_least is not None:
        target = f"{'met' if measured >= at_least else 'MISSED'}: at least {at_least:g}"
    print(f"{name:<72} {measured:>10.3f} {unit:<5} {target}", flush=True)


def measure_median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def clear_provider_variables() -> None:
    """Unset provider keys and base URLs, so that no request can reach a provider."""
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_"))]:
        del os.environ[name]


@contextmanager
def use_scratch_directory() -> Iterator[Path]:
    """Yield a temporary directory that holds `EVALSITE_HOME` for this process and its children."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalsite-bench-")))
        for name in ("EVALSITE_URL", "EVALSITE_TOKEN", "EVALSITE_DATABASE_URL", "EVALSITE_REDIS_URL"):
            os.environ.pop(name, None)
        os.environ["EVALSITE_HOME"] = str(directory / "home")
        if server := os.environ.get("EVALSITE_BENCH_POSTGRES"):
            name = f"evalsite_bench_{os.getpid()}"
            admin = stack.enter_context(psycopg.connect(server, autocommit=True))
            admin.execute(f"CREATE DATABASE {name}")
            stack.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
            os.environ["EVALSITE_DATABASE_URL"] = urlsplit(server)._replace(path=name).geturl()
        yield directory


@contextmanager
def run_in_background(*argv: object) -> Iterator[None]:
    with subprocess.Popen(list(map(str, argv)), stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def start_services() -> Iterator[Path]:
    """Like `use_scratch_directory`, with a scratch PostgreSQL database and a private Redis server."""
    if not os.environ.get("EVALSITE_BENCH_POSTGRES"):
        print("Skipped: EVALSITE_BENCH_POSTGRES does not name a PostgreSQL server.")
        sys.exit(0)
    port = find_free_port()
    with (
        use_scratch_directory() as directory,
        run_in_background("redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", directory),
    ):
        os.environ["EVALSITE_REDIS_URL"] = f"redis://127.0.0.1:{port}/0"
        yield directory


@dataclass(frozen=True)
class CommandResult:
    seconds: float
    megabytes: float
    stdout: str


def run_command(*arguments: object, exits: tuple[int, ...] = (0,)) -> CommandResult:
    """Run the installed command cold, and measure its wall time and peak memory."""
    with tempfile.NamedTemporaryFile("r") as peak:
        # Spawn through a small intermediate process, because a child's peak RSS starts at its parent's size.
        measure = (
            "import os, sys, time; start = time.perf_counter();"
            "_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0);"
            "print(time.perf_counter() - start, used.ru_maxrss, file=open(sys.argv[1], 'w'));"
            "sys.exit(os.waitstatus_to_exitcode(status))"
        )
        argv = [sys.executable, "-c", measure, peak.name, EXECUTABLE, *map(str, arguments)]
        result = subprocess.run(argv, capture_output=True, text=True)
        if result.returncode not in exits:
            raise RuntimeError(f"evalsite {arguments[0]} exited {result.returncode}: {result.stderr}")
        seconds, kilobytes = map(float, peak.read().split())
    return CommandResult(seconds, kilobytes / 1024, result.stdout)


@dataclass(frozen=True)
class RunningServer:
    url: str
    process: psutil.Process

    def get_peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def start_server(*arguments: str) -> Iterator[RunningServer]:
    """`evalsite serve`, or the command given, on a free loopback port."""
    port = find_free_port()
    argv = [EXECUTABLE, *(arguments or ["serve"]), "--port", str(port)]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 120
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("The server did not start.")
                time.sleep(0.02)
            yield RunningServer(f"http://127.0.0.1:{port}", psutil.Process(process.pid))
        finally:
            process.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
