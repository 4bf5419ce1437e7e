"""An estimate and a draw for 100,000 outputs and five judges: from arrays, from the database, and as pages."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import measure_median_seconds, print_result, run_command, use_scratch_directory
from testkit import workload

SIZE, JUDGES, LABELS = 100_000, 5, 200
LEVELS = [{"value": "fail"}, {"value": "pass"}]
RUBRIC = {
    "name": "quality",
    "criteria": [{"id": "good", "question": "Is it good?", "scale": "binary", "levels": LEVELS}],
}


def write_scores(directory: Path) -> None:
    rng = np.random.default_rng(0)
    truth = rng.random(SIZE) < 0.8

    def format_rows(scorer_column: str, passed: np.ndarray, chosen: Iterable[int]) -> str:
        return "".join(f"c{n},good,{scorer_column},{'pass' if passed[n] else 'fail'}\n" for n in chosen)

    judged = (format_rows(f"judge-{n}", truth ^ (rng.random(SIZE) < 0.15), range(SIZE)) for n in range(JUDGES))
    (directory / "judges.csv").write_text("output_id,criterion,judge,score\n" + "".join(judged))
    labelled = format_rows("simulated", truth, rng.choice(SIZE, LABELS, replace=False))
    (directory / "human.csv").write_text("output_id,criterion,rater,score\n" + labelled)
    (directory / "rubric.json").write_text(json.dumps(RUBRIC))


def time_in_process() -> None:
    from evalsite.startup import initialize_runtime

    initialize_runtime()

    from django.test import Client

    from calibration.estimates.estimators import estimate_criterion
    from calibration.estimates.selectors import load_criterion_data
    from calibration.sampling_plans.round_sizes import draw_next_items
    from calibration.sampling_plans.services import PlanGoal, start_plan
    from projects.access import get_operator_access

    access = get_operator_access("default")
    run, criterion = access.project.runs.get(), access.project.criteria.get()
    work = {
        "estimate": estimate_criterion,
        "draw": lambda estimation_data: draw_next_items(
            estimation_data, ~estimation_data.evidence.labelled, 300, np.random.default_rng(0)
        ),
    }
    for name, compute in work.items():
        estimation_data = load_criterion_data(run, criterion)
        print_result(
            f"{name}, from arrays", measure_median_seconds(partial(compute, estimation_data), 1), "s", at_most=1
        )
    print_result(
        "estimate, from the database",
        measure_median_seconds(lambda: estimate_criterion(load_criterion_data(run, criterion)), 3),
        "s",
        at_most=1,
    )
    goal = PlanGoal(labels=300)
    print_result(
        "draw and queue, from the database",
        measure_median_seconds(lambda: start_plan(access, run, goal), 3),
        "s",
        at_most=1,
    )
    browser = Client(HTTP_HOST="127.0.0.1")
    browser.force_login(access.user)
    for page in ("estimates", "plans", "escalations"):
        address = f"/p/default/runs/{run.pk}/{page}/"
        assert browser.get(address).status_code == 200
        print_result(
            f"the {page} page, opened again", measure_median_seconds(partial(browser.get, address)), "s", at_most=0.3
        )


def main() -> None:
    with use_scratch_directory() as directory:
        write_scores(directory)
        rubric, labels, judgments = (directory / name for name in ("rubric.json", "human.csv", "judges.csv"))
        cases = workload.write_jsonl(directory / "cases.jsonl", workload.build_cases(SIZE))
        outputs = workload.write_jsonl(directory / "outputs.jsonl", workload.build_outputs(SIZE))
        run_command("push", "--run", "big", "--cases", cases, "--outputs", outputs)
        run_command("import", "judgments", judgments, "--run", "big", "--rubric", rubric)
        run_command("import", "labels", labels, "--run", "big", "--rubric", rubric, "--sample", "random")
        commands = {
            "estimate on files": (
                "estimate",
                "--rubric",
                rubric,
                "--labels",
                labels,
                "--judgments",
                judgments,
                "--sample",
                "random",
            ),
            "estimate --run": ("estimate", "--run", "big"),
            "estimate --run, again": ("estimate", "--run", "big"),
            "plan": ("plan", "--run", "big", "--labels", 300),
        }
        for name, words in commands.items():
            finished = run_command(*words)
            print_result(f"evalsite {name}, cold, with start-up", finished.seconds, "s")
            print_result(f"evalsite {name}, peak memory", finished.megabytes, "MB", at_most=300)
        time_in_process()


if __name__ == "__main__":
    main()
