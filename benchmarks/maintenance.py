"""Backup, restore, erasure and deletion, on 100,000 outputs with a judgment each and 20,000 labels."""

import json
import time
from collections.abc import Callable
from datetime import timedelta

from benchmarks.harness import print_result, run_command, use_scratch_directory
from evalsite.client import Client
from testkit import workload

OUTPUTS, LABELS = 100_000, 20_000
LEVELS = [{"value": "no"}, {"value": "yes"}]
RUBRIC = {"name": "fit", "criteria": [{"id": "fit", "question": "Fit?", "scale": "binary", "levels": LEVELS}]}


def time_call(name: str, work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    print_result(name, time.perf_counter() - start, "s")


def main() -> None:
    with use_scratch_directory() as directory:
        cases = workload.write_jsonl(directory / "cases.jsonl", workload.build_cases(OUTPUTS))
        outputs = workload.write_jsonl(directory / "outputs.jsonl", workload.build_outputs(OUTPUTS))
        run_command("push", "--run", "large", "--cases", cases, "--outputs", outputs)
        (directory / "rubric.json").write_text(json.dumps(RUBRIC))
        for kind, size, scorer_column in (
            ("judgments", OUTPUTS, {"judge": "script", "reason": "It names the parcel."}),
            ("labels", LABELS, {"rater": "script", "note": "It names the day."}),
        ):
            rows = ({"output_id": f"c{n}", "criterion": "fit", "score": "yes", **scorer_column} for n in range(size))
            file = workload.write_jsonl(directory / "scores.jsonl", rows)
            run_command("import", kind, file, "--run", "large", "--rubric", directory / "rubric.json")
        for words in (["backup"], ["restore", "--overwrite"]):
            finished = run_command(*words, directory / "backup.zip")
            print_result(words[0], finished.seconds, "s")
            print_result(f"{words[0]}, peak memory", finished.megabytes, "MB")
        print_result("The backup's size", (directory / "backup.zip").stat().st_size / 2**20, "MB")
        erase_and_delete()


def erase_and_delete() -> None:
    client = Client()

    from django.db.models import F

    from cases.models import Case, Run
    from evalsite.privacy.retention import apply_retention

    dataset = client.get("datasets/")["results"][0]["id"]
    time_call("Erase one case", lambda: client.post("erasures/", dataset_id=dataset, case="c7", confirm="c7"))
    time_call("The hourly round, with one case erased", apply_retention)
    for model in (Run, Case):
        model.objects.update(created_at=F("created_at") - timedelta(days=60))
    month = {"days": 30, "confirm": "default"}
    time_call("Erase everything by retention", lambda: client.request("PUT", "retention/", json=month))
    time_call("The hourly round, with everything erased", apply_retention)
    time_call("Delete the project", lambda: client.request("DELETE", "", params={"confirm": "default"}))


if __name__ == "__main__":
    main()
