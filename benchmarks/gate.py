"""The API and the gate on a server, over HTTP, while it fills to 100,000 outputs.

Each gate is timed on a run that has not been gated before, as in CI.
"""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import httpx2

from benchmarks import peers
from benchmarks.harness import measure_median_seconds, print_result, run_command, start_server, use_scratch_directory
from evalsite.client import Client
from testkit import workload

SIZE = 10_000
CRITERIA = ["clear", "kind", "true", "useful"]
LEVELS = [{"value": "fail"}, {"value": "pass"}]
RUBRIC = {
    "name": "quality",
    "criteria": [{"id": name, "question": "Is it?", "scale": "binary", "levels": LEVELS} for name in CRITERIA],
}
HARD = {"min_pass_rate": 0.8}
SOFT = {"criterion": "clear", "judge": "judge", "min_score": 0.7}
WHOLE = {"hard": HARD | {"max_regressions": 0}, "soft": [SOFT | {"max_drop": 0.05}]}
INNER_LISTS = ["runs/1/outputs/", "datasets/1/cases/", "judgments/?run_id=1"]


def measure_seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def simulate_scores(seed: int, labelled: int) -> tuple[list[dict], list[dict]]:
    """A judge that is wrong one time in 25 on every output, and people's labels on a random few."""
    rng = random.Random(seed)
    drawn, judgments, labels = set(rng.sample(range(SIZE), labelled)), [], []
    for n in range(SIZE):
        for criterion in CRITERIA:
            good, about = rng.random() < 0.8, {"output_id": f"c{n}", "criterion": criterion}
            judgments.append(about | {"judge": "judge", "score": LEVELS[good != (rng.random() < 0.04)]["value"]})
            if n in drawn:
                labels.append(about | {"rater": "rater", "score": LEVELS[good]["value"]})
    return judgments, labels


def time_ten_runs(client: Client) -> dict[str, list[float]]:
    """Ten runs: four with labels, then six as CI makes them."""
    times = defaultdict(list)
    client.post("imports/", kind="cases", dataset="parcels", file=workload.build_cases(SIZE))
    for number in range(10):
        run, outputs = f"run-{number}", workload.build_outputs(SIZE, number)
        judgments, labels = simulate_scores(number, 200 if number < 4 else 0)
        times["push"].append(measure_seconds(partial(client.push, run, outputs, dataset="parcels")))
        times["scores"].append(measure_seconds(partial(client.import_scores, "judgments", run, judgments, RUBRIC)))
        if labels:
            client.import_scores("labels", run, labels, RUBRIC, sample="random")
        gate = partial(client.gate, run)
        times["a pass rate"].append(measure_seconds(partial(gate, {"hard": HARD})))
        if labels:
            times["a corrected minimum"].append(measure_seconds(partial(gate, {"hard": HARD, "soft": [SOFT]})))
        elif number % 2:
            times["a borrowed minimum"].append(measure_seconds(partial(gate, {"hard": HARD, "soft": [SOFT]})))
        else:
            times["every rule, with a baseline"].append(measure_seconds(partial(gate, WHOLE, f"run-{number - 1}")))
    assert [rule.outcome for rule in gate(WHOLE, "run-8").soft] == ["pass", "pass"]
    return times


def list_addresses(url: str) -> list[str]:
    """Every paged list of a project that needs no id, from the schema."""
    paths = httpx2.get(f"{url}/api/v1/schema/").json()["paths"]
    paged = [
        path
        for path, methods in paths.items()
        if any(one["name"] == "cursor" for one in methods.get("get", {}).get("parameters", []))
    ]
    return [rest for path in paged if (rest := path.partition("{project}/")[2]) and "{" not in rest]


def main() -> None:
    with use_scratch_directory(), start_server() as site:
        client = Client(url=site.url, token=run_command("token", "create", "--role", "owner").stdout)
        times = {name: statistics.median(taken) for name, taken in time_ten_runs(client).items()}
        print_result(
            "post 10,000 outputs to a dataset, six checks each", times.pop("push"), "s", at_most=peers.IMPORT_OUTPUTS
        )
        print_result("post 40,000 scores", times.pop("scores"), "s", at_most=peers.IMPORT_SCORES)
        for name, taken in times.items():
            print_result(f"gate on 10,000 outputs: {name}", 1000 * taken, "ms", at_most=300)
        print_result("server's peak memory", site.get_peak_megabytes(), "MB", at_most=300)
        for address in list_addresses(site.url) + INNER_LISTS:
            taken = measure_median_seconds(partial(client.request, "GET", address))
            print_result(f"GET {address} with 100,000 outputs stored", 1000 * taken, "ms", at_most=50)


if __name__ == "__main__":
    main()
