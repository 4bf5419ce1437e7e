"""Labelling with 100,000 outputs stored: in Chromium, through the API, and the editor's pages."""

import os
import random
import shutil
import statistics
import time
from pathlib import Path
from typing import Any

import httpx2
from playwright.sync_api import Page, sync_playwright

from benchmarks import peers
from benchmarks.harness import measure_median_seconds, print_result, run_command, start_server, use_scratch_directory
from testkit import workload

OUTPUTS = 100_000
LABELLED = 2_500  # by two raters on four criteria: 20,000 labels
RUBRIC = "notification-quality"
CRITERIA = ["clarity", "tone", "relevance", "persuasion"]
ITEMS = 60

# From the key going down to the end of the first frame that holds another item.
TIME_THE_NEXT_KEY = """() => {
  const item = document.getElementById("item"), before = item.dataset.item;
  window.timed = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
    const look = () => item.dataset.item && item.dataset.item !== before
      ? setTimeout(() => resolve(performance.now() - timeStamp))
      : requestAnimationFrame(look);
    requestAnimationFrame(look);
  }, { once: true }));
}"""


def main() -> None:
    with use_scratch_directory() as directory:
        token, sign_in_path = set_up(directory)
        headers = {"Authorization": f"Bearer {token}"}
        with (
            start_server() as site,
            httpx2.Client(base_url=f"{site.url}/api/v1/projects/default/", headers=headers) as api,
        ):
            plan = {"runs": ["big"], "rubric": RUBRIC}
            small, large = (post_json(api, "queues/", plan | {"size": size})["id"] for size in (1_000, 20_000))
            print_result(
                "API: next item and submit, median, queue of 1,000",
                time_api_labelling(api, small),
                "ms",
                at_most=peers.NEXT_AND_SUBMIT_MS,
            )
            print_result(
                "API: next item and submit, median, queue of 20,000",
                time_api_labelling(api, large),
                "ms",
                at_most=peers.NEXT_AND_SUBMIT_MS,
            )
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(base_url=site.url)
                page.request.get(sign_in_path, max_redirects=0)
                print_result(
                    "Labelling page, first load", measure_first_load(page, f"/label/?queue={small}"), "kB", at_most=150
                )
                time_keyboard_labelling(page, "at rest")
                time_editor_pages(page, large)
                time_queue_with_many_labels(page, large)
                time_labelling_during_judging(page)


def set_up(directory: Path) -> tuple[str, str]:
    cases = workload.write_jsonl(directory / "cases.jsonl", workload.build_cases(OUTPUTS))
    outputs = workload.write_jsonl(directory / "outputs.jsonl", workload.build_outputs(OUTPUTS))
    run_command("push", "--run", "big", "--cases", cases, "--outputs", outputs)
    level = random.Random(0).randint
    labels = (
        {"output_id": f"c{n}", "criterion": criterion, "rater": rater, "score": level(1, 5)}
        for n in range(LABELLED)
        for criterion in CRITERIA
        for rater in ("first", "second")
    )
    rubric = Path(__file__).parents[1] / "rubrics" / "starters" / f"{RUBRIC}.yaml"
    run_command(
        "import", "labels", workload.write_jsonl(directory / "labels.jsonl", labels), "--run", "big", "--rubric", rubric
    )

    from evalsite.startup import initialize_runtime

    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
    initialize_runtime()
    from projects.access import get_operator_access
    from projects.secrets import issue_sign_in_path, issue_token

    access = get_operator_access("default")
    return issue_token(access, "benchmark", "owner"), issue_sign_in_path(access.user)


def post_json(api: httpx2.Client, path: str, body: dict[str, Any]) -> Any:
    return api.post(path, json=body).raise_for_status().json()


def time_api_labelling(api: httpx2.Client, queue_id: int) -> float:
    def label_one() -> None:
        batch = post_json(api, f"queues/{queue_id}/next/", {})
        body = {"rubric_version_id": batch["rubric_version_id"], "scores": dict.fromkeys(CRITERIA, 4)}
        post_json(api, f"assignments/{batch['assignments'][0]['id']}/labels/", body)

    return 1000 * measure_median_seconds(label_one, repeats=200)


def measure_first_load(page: Page, path: str) -> float:
    page.goto(path, wait_until="networkidle")
    sizes = page.evaluate("performance.getEntries().map((entry) => entry.transferSize ?? 0)")
    return sum(sizes) / 1000


def time_keyboard_labelling(page: Page, scenario_name: str) -> None:
    """Label `ITEMS` items at about 250 ms each, and print the latency from last key to next item."""
    times = []
    for _ in range(ITEMS):
        page.keyboard.type("435", delay=80)
        page.evaluate(TIME_THE_NEXT_KEY)
        page.keyboard.press("2")
        times.append(page.evaluate("window.timed"))
    page.get_by_text("All saved").wait_for()
    print_result(f"Last key to next item visible, median, {scenario_name}", statistics.median(times), "ms", at_most=50)
    slow = statistics.quantiles(times, n=20)[-1]
    print_result(f"Last key to next item visible, 95th percentile, {scenario_name}", slow, "ms", at_most=100)


def time_editor_pages(page: Page, queue_id: int) -> None:
    for name, path, target in [
        ("Labelling page", "/label/", 300),
        ("List of queues", "/p/default/queues/", 50),
        ("New queue", "/p/default/queues/new/", 300),
        ("Queue of 20,000, with rater figures", f"/p/default/queues/{queue_id}/", 300),
        ("Disputes among 20,000 labels", "/p/default/queues/disputes/", 300),
        ("List of rubrics", "/p/default/rubrics/", 50),
        ("Rubric editor", "/p/default/rubrics/1/edit/", 300),
    ]:
        time_page(page, name, path, target)


def time_page(page: Page, name: str, path: str, target: float) -> None:
    seconds = measure_median_seconds(lambda: page.request.get(path, fail_on_status_code=True))
    print_result(f"Page: {name}", 1000 * seconds, "ms", at_most=target)


def time_queue_with_many_labels(page: Page, queue_id: int) -> None:
    from evalweb.bulk import insert_rows
    from labeling.models import Label, Queue

    queue, level = Queue.objects.get(pk=queue_id), random.Random(0).randint
    raters = list(queue.project.raters.filter(user=None))
    rows = (
        (item_id, criterion.pk, rater.pk, level(1, 5))
        for item_id in list(queue.items.values_list("item_id", flat=True)[:12_500])
        for criterion in queue.criteria
        for rater in raters
    )
    insert_rows(Label, ["item_id", "criterion_id", "rater_id", "score"], rows)
    time_page(page, "Queue with 100,000 labels", f"/p/default/queues/{queue_id}/", 300)


def time_labelling_during_judging(page: Page) -> None:
    """The offline judge never waits for a provider, so it keeps the server as busy as a judge run can."""
    from judging.lifecycle import start_judging
    from judging.models import Judgment
    from judging.spec import JudgeSpec
    from judging.versions import store_judge
    from projects.models import Project

    project = Project.objects.get()
    rubric_version = project.rubrics.get().versions.get()
    version = store_judge(project, JudgeSpec(name="busy", model="demo"), rubric_version)
    job = start_judging(version, project.runs.get()).job
    deadline = time.monotonic() + 60
    while not (before := Judgment.objects.count()):
        if time.monotonic() > deadline:
            raise RuntimeError("The server's worker did not take the judge run.")
        time.sleep(0.2)
    time_keyboard_labelling(page, "while judging")
    job.refresh_from_db()
    if job.succeeded == job.total:
        raise RuntimeError("The judge run ended before the labelling did.")
    print_result("Judgments stored meanwhile", Judgment.objects.count() - before, "", at_least=1)


if __name__ == "__main__":
    main()
