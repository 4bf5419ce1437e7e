"""Time every command, endpoint and page, on a project of each profile. Only slow requests are listed one by one.

    python -m benchmarks.sweep 100 wide

It fails if a command or an address was left out, so a new one must be added here.
"""

import statistics
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import httpx2
from django.db import connections

from benchmarks.harness import (
    clear_provider_variables,
    measure_median_seconds,
    print_result,
    start_server,
    use_scratch_directory,
)
from benchmarks.sweep.commands import find_untimed_commands, time_commands
from benchmarks.sweep.project import PROFILES, ProjectProfile, store_earlier_runs, write_files
from benchmarks.sweep.reads import read_everything
from benchmarks.sweep.visitor import API, RequestTiming, TimedClient
from testkit.routes import iter_routes

PAGE_LIMIT_MS = 300
LISTED_FROM_MS = 150


def run_sweep(profile: ProjectProfile) -> None:
    print(profile)
    clear_provider_variables()
    with use_scratch_directory() as directory:
        write_files(profile, directory)
        store_earlier_runs(profile)
        connections.close_all()  # `restore` refuses a database that is in use
        time_commands(directory)
        from benchmarks.sweep import writes

        with _start_owner_session("writing") as builder:
            ids = writes.time_creations(builder, profile)
        with _start_owner_session("reading") as reader:
            read_everything(reader, ids)
            pages = [visit for visit in reader.timings.values() if visit.is_page]
            _print_timings("page, first opening", pages, PAGE_LIMIT_MS)
            repeat_seconds = [measure_median_seconds(partial(reader.http.get, page.address), 3) for page in pages]
            print_result("  slowest page, opened again", 1000 * max(repeat_seconds), "ms", PAGE_LIMIT_MS)
            _print_timings("endpoint or download", [visit for visit in reader.timings.values() if not visit.is_page])
        with _start_owner_session("deleting") as deleter:
            writes.time_deletions(deleter, ids)
        written = [*builder.timings.values(), *deleter.timings.values()]
        _print_timings("write", {(visit.method, visit.route): visit for visit in reversed(written)}.values())
    if untimed := find_untimed_commands() | _find_untimed_routes([*written, *reader.timings.values()]):
        sys.exit(f"Not timed: {', '.join(sorted(untimed))}")


@contextmanager
def _start_owner_session(work: str) -> Iterator[TimedClient]:
    """Yield a signed-in client of a new server, whose in-process caches are cold."""
    from projects.access import get_operator
    from projects.secrets import issue_sign_in_path

    with start_server() as served, httpx2.Client(base_url=served.url, follow_redirects=True, timeout=600) as http:
        http.get(issue_sign_in_path(get_operator())).raise_for_status()
        http.headers["X-CSRFToken"] = next(value for name, value in http.cookies.items() if "csrf" in name)
        yield TimedClient(http)
        print_result(f"  server's peak memory, {work}", served.get_peak_megabytes(), "MB")


def _print_timings(kind: str, visits: Iterable[RequestTiming], limit: int | None = None) -> None:
    ordered = sorted(visits, key=lambda visit: -visit.seconds)
    for visit in ordered:
        if visit is ordered[0] or 1000 * visit.seconds >= LISTED_FROM_MS:
            address = visit.address.removeprefix(API).removeprefix("/p/default/")
            print_result(f"  {kind}: {visit.method} {address}"[:72], 1000 * visit.seconds, "ms", limit)
    print_result(f"  {kind}: median of {len(ordered)}", 1000 * statistics.median(v.seconds for v in ordered), "ms")


def _find_untimed_routes(visits: list[RequestTiming]) -> set[str]:
    expected = {
        (method, route.pattern)
        for route in iter_routes()
        if isinstance(route.rule, dict)
        for method in (route.rule if route.is_api else ["GET"])
    }
    return {" ".join(pair) for pair in expected - {(visit.method, visit.route) for visit in visits}}


if __name__ == "__main__":
    names = sys.argv[1:] or list(PROFILES)
    if len(names) == 1:
        run_sweep(PROFILES[names[0]])
    else:
        # Django is set up once in a process, so each profile gets its own.
        sys.exit(max(subprocess.run([sys.executable, "-m", __package__, name]).returncode for name in names))
