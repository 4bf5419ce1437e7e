"""Imports and exports through the API: their speed, how they scale, and whether labelling goes on meanwhile."""

import csv
import io
import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import httpx2

from benchmarks import peers
from benchmarks.harness import (
    RunningServer,
    measure_median_seconds,
    print_result,
    run_command,
    start_server,
    use_scratch_directory,
)
from testkit import workload

RUBRIC = Path(__file__).parents[1] / "rubrics" / "starters" / "notification-quality.yaml"
CRITERIA = ["clarity", "tone", "relevance", "persuasion"]
_names = (f"source-{n}" for n in count())


def main() -> None:
    with use_scratch_directory() as directory:
        outputs = workload.write_jsonl(directory / "outputs.jsonl", workload.build_outputs(1_000))
        run_command("push", "--run", "queued", "--outputs", outputs)
        headers = {"Authorization": f"Bearer {_issue_owner_token()}"}
        with (
            start_server() as site,
            httpx2.Client(base_url=f"{site.url}/api/v1/projects/default/", headers=headers, timeout=300) as api,
        ):
            _time_import(api, "all", "warm-up", _build_outputs_csv(100))
            _time_import(api, "labels", "warm-up", _build_scores_csv("rater", 100, CRITERIA))
            time_peer_workloads(api)
            time_scaling(api, site)
            time_concurrent_labelling(api)


def time_peer_workloads(api: httpx2.Client) -> None:
    _time_import(api, "all", "peer", _build_outputs_csv(10_000))
    labels = _time_import(api, "labels", "peer", _build_scores_csv("rater", 10_000, CRITERIA))
    print_result("import 40,000 labels", labels, "s", at_most=peers.IMPORT_SCORES)
    for suffix in ("csv", "jsonl"):
        seconds = measure_median_seconds(partial(_download_export, api, "peer", f"scores.{suffix}"))
        print_result(f"export 10,000 outputs with their 40,000 scores, {suffix}", seconds, "s", at_most=peers.EXPORT)
    judgments = _time_import(api, "judgments", "peer", _build_scores_csv("judge", 10_000, CRITERIA))
    print_result("import 40,000 judgments", judgments, "s", at_most=peers.IMPORT_SCORES)


def time_scaling(api: httpx2.Client, site: RunningServer) -> None:
    def time_transfers(size: int, run: str) -> dict[str, float]:
        times = {"import outputs": _time_import(api, "all", run, _build_outputs_csv(size))}
        for kind, scorer_column in (("labels", "rater"), ("judgments", "judge")):
            times[f"import {kind}"] = _time_import(api, kind, run, _build_scores_csv(scorer_column, size, CRITERIA[:1]))
        for export_kind in ("outputs", "labels", "judgments", "scores"):
            times[f"export {export_kind}"] = measure_median_seconds(
                partial(_download_export, api, run, f"{export_kind}.csv"), 3
            )
        return times

    small_run_timings = [time_transfers(10_000, f"small-{n}") for n in range(3)]
    for name, seconds in time_transfers(100_000, "large").items():
        print_result(f"{name}, 100,000 rows", seconds, "s")
        ratio = seconds / statistics.median(small[name] for small in small_run_timings)
        print_result(f"{name}, 100,000 rows against 10,000", ratio, "x", at_most=12)
    print_result("server's peak memory", site.get_peak_megabytes(), "MB", at_most=400)


def time_concurrent_labelling(api: httpx2.Client) -> None:
    plan = {"runs": ["queued"], "rubric": RUBRIC.stem, "size": 1_000}
    queue = api.post("queues/", json=plan).raise_for_status().json()["id"]

    def label_one() -> None:
        batch = api.post(f"queues/{queue}/next/", json={}).raise_for_status().json()
        body = {"rubric_version_id": batch["rubric_version_id"], "scores": dict.fromkeys(CRITERIA, 3)}
        api.post(f"assignments/{batch['assignments'][0]['id']}/labels/", json=body).raise_for_status()

    labels = _build_scores_csv("rater", 100_000, CRITERIA[:1])
    work: dict[str, Callable[[], object]] = {
        "an import": partial(_time_import, api, "labels", "large", labels),
        "an export": partial(_download_export, api, "large", "scores.csv"),
    }
    label_one()
    for name, task in work.items():
        with ThreadPoolExecutor(1) as pool:
            running, waits = pool.submit(task), []
            while not running.done():
                waits.append(1000 * measure_median_seconds(label_one, 1))
                time.sleep(0.05)
            running.result()
        print_result(f"next item and submit during {name} of 100,000 rows, median", statistics.median(waits), "ms")
        print_result(f"next item and submit during {name} of 100,000 rows, slowest", max(waits), "ms")


def _issue_owner_token() -> str:
    from evalsite.startup import initialize_runtime

    initialize_runtime()
    from projects.access import get_operator_access
    from projects.secrets import issue_token

    return issue_token(get_operator_access("default"), "benchmark", "owner")


def _encode_csv(rows: list[dict[str, Any]]) -> bytes:
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _build_outputs_csv(size: int) -> bytes:
    pairs = zip(workload.build_cases(size), workload.build_outputs(size), strict=True)
    return _encode_csv([output | {"input": case["input"]} for case, output in pairs])


def _build_scores_csv(scorer_column: str, size: int, criteria: list[str]) -> bytes:
    level, name = random.Random(size).randint, next(_names)
    return _encode_csv(
        [
            {"output_id": f"c{n}", "criterion": criterion, scorer_column: name, "score": level(1, 5)}
            for n in range(size)
            for criterion in criteria
        ]
    )


def _time_import(api: httpx2.Client, kind: str, run: str, data: bytes) -> float:
    files = {"file": ("file.csv", data), "rubric": (RUBRIC.name, RUBRIC.read_bytes())}
    post = partial(api.post, "imports/", data={"kind": kind, "run": run}, files=files)
    return measure_median_seconds(lambda: post().raise_for_status(), 1)


def _download_export(api: httpx2.Client, run: str, name: str) -> None:
    run_id = api.get("runs/", params={"name": run}).json()["results"][0]["id"]
    api.get(f"runs/{run_id}/export/{name}").raise_for_status()


if __name__ == "__main__":
    main()
