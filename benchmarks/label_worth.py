"""Measure label efficiency and interval coverage on public data, compared with ppi-python.

    uv run --with ppi-python python -m benchmarks.label_worth [DIRECTORY[:CRITERION] ...]

Worth is the mean squared error of a simple random sample's mean, divided by the method's. The truth is
people's mean over the whole set.
"""

from statistics import geometric_mean

import numpy as np

from benchmarks.harness import print_result
from benchmarks.task_sets import load_task_sets, parse_arguments
from testkit.simulations.label_worth import (
    MIN_COVERAGE,
    ONE,
    PLANNED,
    PPI,
    PPI_BEST,
    RANDOM,
    USELESS,
    USELESS_PLANNED,
    summarize_methods,
)

REFERENCE_TASKS = ["nq301", "pandalm", "llmbar", "hanna:relevance", "hanna:complexity"]
REFERENCE, ANY_SET = {PLANNED: 2.0, RANDOM: 1.8}, {USELESS: 0.95, USELESS_PLANNED: 0.95}


def main() -> None:
    given = parse_arguments(__doc__, draws=1000)
    tasks = [
        task
        for task in load_task_sets(given.sets, REFERENCE_TASKS)
        if task.whole.size > given.labels and task.truth.var()
    ]
    summaries = [summarize_methods(task, given.labels, given.draws) for task in tasks]
    if not summaries:
        raise SystemExit(f"No criterion has more than {given.labels} judged items with labels that vary.")
    print(f"\nOver {len(tasks)} tasks, {given.draws} draws each")
    # What good judges are worth depends on the set, so those marks are for the reference sets alone.
    targets = ANY_SET if given.sets else ANY_SET | REFERENCE
    for name in summaries[0]:
        print_result(
            f"Worth, {name}", geometric_mean(each[name][0] for each in summaries), "x", at_least=targets.get(name)
        )
    lowest = min(row[1] for each in summaries for name, row in each.items() if "ppi" not in name)
    print_result("Lowest coverage of our intervals", 100 * lowest, "%", at_least=100 * MIN_COVERAGE)
    if PPI not in summaries[0]:
        print("ppi-python is not installed. Run this with `uv run --with ppi-python`.")
        return
    for name, peer, most in ((ONE, PPI, 1.1), (RANDOM, PPI, 1.0), (RANDOM, PPI_BEST, None)):
        if ratios := [each[name][2] / each[peer][2] for each in summaries if each[peer][1] >= MIN_COVERAGE]:
            print_result(
                f"Width, {name.split(',')[0]}, over {peer} ({len(ratios)} valid)", np.mean(ratios), "x", at_most=most
            )


if __name__ == "__main__":
    main()
