"""50 raters, 5 CI clients and a judge run at once, on PostgreSQL and Redis.

Set `EVALSITE_BENCH_POSTGRES`. It starts a Redis of its own. It runs for five minutes, or for `--seconds`.
"""

import argparse
import os
import random
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from typing import Any

import httpx2

from benchmarks.harness import print_result, run_in_background, start_server, start_services
from evalsite.startup import initialize_runtime
from testkit import workload
from testkit.processes import EXECUTABLE
from testkit.standin import StandIn

RATERS, CI_CLIENTS, RATERS_PER_ITEM, OUTPUTS = 50, 5, 3, 10_000
SECONDS_FOR_AN_ITEM = 2  # on average: several times faster than people read
RUBRIC = "notification-quality"
CRITERIA = ["clarity", "tone", "relevance", "persuasion"]


class ApiCaller:
    """Unlike the product's client it never retries, so that no failure is hidden."""

    def __init__(self, url: str, token: str) -> None:
        headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx2.Client(base_url=f"{url}/api/v1/projects/default/", headers=headers, timeout=120)
        self.statuses: Counter[int] = Counter()

    def __call__(self, path: str, body: dict[str, Any] | None = None) -> Any:
        response = self.http.get(path) if body is None else self.http.post(path, json=body)
        self.statuses[response.status_code] += 1
        if not response.is_success:
            print(f"{path}: {response.status_code} {response.text[:200]}", file=sys.stderr)
        return response.json() if response.is_success else None

    def push(self, name: str, size: int, seed: int = 0) -> None:
        outputs = workload.build_outputs(size, seed)
        self("runs/", {"name": name, "dataset": f"of-{size}", "cases": workload.build_cases(size), "outputs": outputs})


def simulate_rater(call: ApiCaller, name: str, queue: int, end: float) -> tuple[list[str], list[float]]:
    """Return the notes and latencies of acknowledged submissions. One in ten is submitted twice."""
    rng, notes, seconds = random.Random(name), [], []
    while time.monotonic() < end:
        time.sleep(rng.uniform(0, 2 * SECONDS_FOR_AN_ITEM))
        start = time.perf_counter()
        batch = call(f"queues/{queue}/next/", {})
        if not batch or not batch["assignments"]:
            continue
        assignment = batch["assignments"][0]["id"]
        scores = {criterion: rng.randint(1, 5) for criterion in CRITERIA}
        answer = {"rubric_version_id": batch["rubric_version_id"], "scores": scores, "note": f"{name} {assignment}"}
        if call(f"assignments/{assignment}/labels/", answer):
            notes.append(answer["note"])
        seconds.append(time.perf_counter() - start)
        if rng.random() < 0.1:
            call(f"assignments/{assignment}/labels/", answer)
    return notes, seconds


def simulate_ci_client(call: ApiCaller, client: int, end: float) -> int:
    """Push, judge and gate repeatedly until `end`. Return the job count."""
    for job in count():
        if time.monotonic() > end:
            break
        name = f"ci-{client}-{job}"
        call.push(name, 200, seed=1000 * client + job)
        judging = call("judge-runs/", {"run": name, "judge": "strict", "concurrency": 16})
        while judging and judging["pending"] and time.monotonic() < end + 60:
            time.sleep(1)
            judging = call(f"judge-runs/{judging['id']}/")
        policy = {"hard": {"min_pass_rate": 0.8}, "soft": [{"criterion": "tone", "judge": "strict", "min_score": 2}]}
        call("gates/", {"run": name, "policy": policy})
        time.sleep(10)
    return job


def create_team_tokens() -> dict[str, str]:
    from projects.access import get_access, get_operator_access
    from projects.models import User
    from projects.secrets import issue_token
    from rubrics.services import store_rubric
    from rubrics.starters import load_starter_rubrics

    owner = get_operator_access("default")
    store_rubric(owner.project, load_starter_rubrics()[RUBRIC])
    tokens = {"owner": issue_token(owner, "owner", "owner")}
    tokens |= {f"ci-{n}": issue_token(owner, "ci", "ci") for n in range(CI_CLIENTS)}
    for n in range(RATERS):
        user = User.objects.create_user(f"rater-{n}")
        owner.project.memberships.create(user=user, role="rater")
        tokens[user.username] = issue_token(get_access("default", user), "labelling", "rater")
    return tokens


def check_labels(acknowledged: list[str]) -> None:
    from labeling.models import Label

    labels = list(Label.objects.values_list("item_id", "criterion_id", "rater_id", "note"))
    stored = Counter(note for *_, note in labels)
    print_result("Answers acknowledged", len(acknowledged), "")
    print_result("Answers lost", sum(stored[note] < len(CRITERIA) for note in acknowledged), "", at_most=0)
    print_result("Labels doubled", len(labels) - len({label[:3] for label in labels}), "", at_most=0)
    most = max(Counter(label[:2] for label in labels).values())
    print_result("Most raters on one item", most, "", at_most=RATERS_PER_ITEM)


def run_soak(url: str, seconds: float) -> None:
    callers = {name: ApiCaller(url, token) for name, token in create_team_tokens().items()}
    owner = callers["owner"]
    owner.http.patch("", json={"daily_budget_usd": 10_000}).raise_for_status()
    owner.push("large", OUTPUTS)
    owner("judges/", {"judge": {"name": "strict", "model": "anthropic:claude-haiku-5-5", "rubric": RUBRIC}})
    plan = {"runs": ["large"], "rubric": RUBRIC, "size": OUTPUTS, "raters_per_item": RATERS_PER_ITEM}
    queue = owner("queues/", plan)["id"]
    # With six calls in flight, this outlasts the five minutes.
    judging = owner("judge-runs/", {"run": "large", "judge": "strict", "concurrency": 6})
    end = time.monotonic() + seconds
    with ThreadPoolExecutor(RATERS + CI_CLIENTS) as pool:
        raters = [pool.submit(simulate_rater, callers[f"rater-{n}"], f"rater-{n}", queue, end) for n in range(RATERS)]
        clients = [pool.submit(simulate_ci_client, callers[f"ci-{n}"], n, end) for n in range(CI_CLIENTS)]
    statuses = sum((caller.statuses for caller in callers.values()), Counter[int]())
    print_result(f"Requests in {seconds:g} s", statuses.total(), "")
    print_result("5xx replies", sum(n for status, n in statuses.items() if status >= 500), "", at_most=0)
    print_result("4xx replies", sum(n for status, n in statuses.items() if 400 <= status < 500), "", at_most=0)
    check_labels([note for rater in raters for note in rater.result()[0]])
    cuts = statistics.quantiles([duration for rater in raters for duration in rater.result()[1]], n=20)
    print_result("Next item and submit, median", 1000 * cuts[9], "ms")
    print_result("Next item and submit, 95th percentile", 1000 * cuts[18], "ms")
    print_result("CI jobs of 200 outputs", sum(client.result() for client in clients), "")
    print_result("Judgments of the long judge run", owner(f"judge-runs/{judging['id']}/")["scored"], "", at_least=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    seconds = parser.parse_args().seconds
    with ExitStack() as stack:
        stack.enter_context(start_services())
        provider = stack.enter_context(StandIn(latency=0.2, keep=False))
        os.environ |= provider.env
        initialize_runtime()
        stack.enter_context(run_in_background(EXECUTABLE, "worker"))
        site = stack.enter_context(start_server())
        run_soak(site.url, seconds)
        print_result("The server's peak memory", site.get_peak_megabytes(), "MB", at_most=300)


if __name__ == "__main__":
    main()
