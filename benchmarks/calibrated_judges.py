"""Score maps, borrowed estimates and escalation on real data.

    python -m benchmarks.calibrated_judges [DIRECTORY[:CRITERION] ...]

Given directories, it tries all three on each criterion that has enough items.
"""

from pathlib import Path

import numpy as np

from benchmarks.harness import get_reference_directory, print_result
from benchmarks.task_sets import load_task_sets, parse_arguments
from testkit.simulations.calibrated_judges import measure_borrowed_coverage, measure_map_gain, simulate_escalation


def main() -> None:
    given = parse_arguments(__doc__, draws=2000)
    gains = [measure_map_gain(task, given.labels) for task in load_task_sets(given.sets, ["hanna"])]
    if gains := [gain for gain in gains if gain is not None]:
        print_result("Mean gain in kappa of mapped panels", np.mean(gains), "", at_least=None if given.sets else 0.15)
    for each in given.sets or [str(get_reference_directory() / "data" / "nq301")]:
        for task in load_task_sets([each], []):
            if counts := measure_borrowed_coverage(task, Path(each.partition(":")[0])):
                print_result("Systems that the borrowed interval holds", counts[0], "", at_least=counts[1] * 11 // 12)
            share, guarantee_held = simulate_escalation(task, given.draws)
            print_result("Decided by the judges alone", 100 * share, "%", at_least=None if given.sets else 25)
            print_result("Splits in which the guarantee held", 100 * guarantee_held, "%", at_least=95)


if __name__ == "__main__":
    main()
