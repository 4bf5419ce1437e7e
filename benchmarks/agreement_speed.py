"""Kappa beside SciPy's bootstrap, the command on `hanna`, and the pages with 100,000 judgments."""

import time
from pathlib import Path

import httpx2
import numpy as np
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from benchmarks.harness import (
    get_reference_directory,
    measure_median_seconds,
    print_result,
    run_command,
    start_server,
    use_scratch_directory,
)
from evalcore.stats import resampling
from evalcore.stats.agreement_intervals import Crosstab
from testkit import workload
from testkit.simulations.raters import RATING_MODELS

OUTPUTS, LABELS = 100_000, 5_000
RUBRIC = Path(__file__).parents[1] / "rubrics" / "starters" / "notification-quality.yaml"


def time_kappa_against_scipy() -> None:
    sample, one = RATING_MODELS[4].draw_sample(np.random.default_rng(0), 10_000), np.eye(5)

    def compute_kappa() -> object:
        # The random weights are kept between calls. Making them afresh gives that advantage away.
        resampling._draw_group_weights.cache_clear()
        resampling._draw_pseudo_counts.cache_clear()
        return Crosstab(resampling.Resampler(sample.case), one[sample.people], one[sample.judge], True).kappa

    start = time.perf_counter()
    stats.bootstrap(
        (sample.people, sample.judge),
        lambda people, judge: cohen_kappa_score(people, judge, weights="quadratic"),
        paired=True,
        n_resamples=resampling.DRAW_COUNT,
        method="percentile",
        batch=100,
        rng=0,
    )
    scipy_seconds, seconds = time.perf_counter() - start, measure_median_seconds(compute_kappa)
    print_result(f"Kappa with its interval, 10,000 items, {resampling.DRAW_COUNT:,} draws", 1000 * seconds, "ms")
    print_result(
        "Times as fast as scipy.stats.bootstrap on cohen_kappa_score", scipy_seconds / seconds, "x", at_least=50
    )


def store_large_run(directory: Path) -> str:
    """Returns the path of a sign-in link."""
    cases = workload.write_jsonl(directory / "cases.jsonl", workload.build_cases(OUTPUTS))
    outputs = workload.write_jsonl(directory / "outputs.jsonl", workload.build_outputs(OUTPUTS))
    run_command("push", "--run", "big", "--cases", cases, "--outputs", outputs)
    sample = RATING_MODELS[4].draw_sample(np.random.default_rng(1), OUTPUTS)
    files = {
        "labels": ({"rater": "simulated"}, sample.people, range(0, OUTPUTS, OUTPUTS // LABELS)),
        "judgments": ({"judge": "simulated", "reason": "It reads well. " * 8}, sample.judge, range(OUTPUTS)),
    }
    for kind, (fields, levels, chosen) in files.items():
        rows = ({"output_id": f"c{n}", "criterion": "clarity", "score": int(levels[n]) + 1, **fields} for n in chosen)
        run_command(
            "import", kind, workload.write_jsonl(directory / "rows.jsonl", rows), "--run", "big", "--rubric", RUBRIC
        )

    from evalsite.startup import initialize_runtime

    initialize_runtime()
    from projects.access import get_operator
    from projects.secrets import issue_sign_in_path

    return issue_sign_in_path(get_operator())


def time_pages() -> None:
    judge = "agreement/judges/1/"
    addresses = {
        "The judge's page": judge,
        "The leaderboard": "agreement/",
        "The disagreements": judge + "items/",
        "The bias probes": judge + "probes/",
        "The form that queues more labels": judge + "label-more/",
        "The report to download": judge + "report/",
    }
    with use_scratch_directory() as directory:
        sign_in = store_large_run(directory)
        with start_server() as site, httpx2.Client(base_url=site.url, timeout=60) as browser:
            browser.get(sign_in)
            for name, address in addresses.items():
                seconds = measure_median_seconds(lambda at=address: browser.get(f"/p/default/{at}").raise_for_status())
                print_result(f"{name}, 100,000 judgments and 5,000 labels", 1000 * seconds, "ms", at_most=300)
            print_result("The server's peak memory", site.get_peak_megabytes(), "MB", at_most=300)


def time_hanna() -> None:
    directory = get_reference_directory() / "data" / "hanna"
    files = {"rubric": "rubric.yaml", "labels": "human.csv", "judgments": "judges.csv", "outputs": "items.csv"}
    options = [f"--{option}={directory / name}" for option, name in files.items()]
    for name, given in (("by case", options), ("with no outputs file", options[:-1])):
        finished = run_command("agreement", *given, "--json")
        print_result(f"evalsite agreement on hanna, {name}", finished.seconds, "s", at_most=5)
        print_result("    its peak memory", finished.megabytes, "MB", at_most=300)


if __name__ == "__main__":
    time_kappa_against_scipy()
    time_pages()
    time_hanna()
