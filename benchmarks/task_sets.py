"""Command-line selection of labelled data sets."""

import argparse
from pathlib import Path

from benchmarks.harness import get_reference_directory
from testkit.simulations.labelled_sets import LabelledTask, load_tasks


def parse_arguments(description: str | None, draws: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sets", nargs="*", metavar="DIRECTORY[:CRITERION]", help="by default, the reference sets")
    parser.add_argument("--draws", type=int, default=draws)
    parser.add_argument("--labels", type=int, default=100)
    return parser.parse_args()


def load_task_sets(sets: list[str], default: list[str]) -> list[LabelledTask]:
    named = sets or [str(get_reference_directory() / "data" / each) for each in default]
    return [
        task for each in named for task in load_tasks(Path(each.partition(":")[0]).resolve(), each.partition(":")[2])
    ]
