"""Load the sample project through the same services as user data."""

import random
from collections.abc import Iterator
from typing import Any

from django.db import transaction

from cases.runs.services import RunPushRequest, push_outputs
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.source import InputSource
from evalsite.demo.sample_data import STYLE_WEIGHTS_BY_STRATEGY, SampleCase, generate_sample_cases
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.lifecycle import start_judging
from judging.spec import JudgeSpec
from judging.versions import store_judge
from labeling.queues.sampling import QueueRequest, sample_queue
from projects.access import Access, get_operator_access
from projects.models import Project
from prompts.generation.plans import GenerationRequest, build_generation_plan
from prompts.generation.services import start_generation
from rubrics.services import store_rubric
from rubrics.starters import load_starter_rubrics

DEMO_SLUG = "demo"
DEMO_NAME = "Sample: push notifications"
LABELLED_PER_RUN = 40
QUEUE_SIZE = 40

# Each simulated rater's bias and standard deviation, in levels.
SIMULATED_RATERS = {"simulated-rater-1": (0.0, 0.4), "simulated-rater-2": (0.2, 0.45), "simulated-rater-3": (-0.2, 0.5)}


@transaction.atomic
def load_demo_project() -> None:
    """Create the sample project if it does not exist. Its model calls are queued for the worker."""
    if Project.objects.filter(slug=DEMO_SLUG).exists():
        return
    Project.objects.create(slug=DEMO_SLUG, name=DEMO_NAME)
    access = get_operator_access(DEMO_SLUG)
    rubric = load_starter_rubrics()["notification-quality"]
    judge = store_judge(access.project, JudgeSpec(name="demo", model="demo"), store_rubric(access.project, rubric))
    for split, suffix in (("holdout", "-holdout"), ("dev", "")):
        cases = [case for case in generate_sample_cases() if case.split == split]
        for strategy in STYLE_WEIGHTS_BY_STRATEGY:
            run, _ = push_outputs(access, _build_push_request(strategy + suffix, strategy, cases))
            start_judging(judge, run, user=access.user)
            if split == "dev":
                _import_simulated_labels(access, strategy, cases, rubric)
    plan = QueueRequest(
        runs=list(STYLE_WEIGHTS_BY_STRATEGY), rubric=rubric.name, size=QUEUE_SIZE, name="Your first labels", seed=1
    )
    sample_queue(access, plan)
    variants = [{"id": strategy, "strategy": strategy} for strategy in ("v0", "v1", "v2")]
    matrix = {"name": "prompt-matrix", "dataset": "notifications-dev", "model": "demo", "variants": variants}
    start_generation(access, build_generation_plan(access, GenerationRequest.parse(matrix)))


def _build_push_request(name: str, strategy: str, cases: list[SampleCase]) -> RunPushRequest:
    return RunPushRequest(
        name=name,
        dataset=f"notifications-{cases[0].split}",
        cases=InputSource("cases", [case.to_row() for case in cases]),
        outputs=InputSource("outputs", [case.build_output(strategy) for case in cases]),
        simulated=True,
    )


def _import_simulated_labels(access: Access, strategy: str, cases: list[SampleCase], rubric: RubricSpec) -> None:
    rows = InputSource("labels", list(_simulate_labels(strategy, cases, rubric)))
    import_file(access, FileImport(kind="labels", file=rows, run=strategy, rubric_name=rubric.name, sample="random"))


def _simulate_labels(strategy: str, cases: list[SampleCase], rubric: RubricSpec) -> Iterator[dict[str, Any]]:
    """Scores depend on each output's `WritingStyle`, which the judge cannot see."""
    rng = random.Random(strategy)
    for case in rng.sample(cases, LABELLED_PER_RUN):
        for criterion in rubric.criteria:
            quality = getattr(case.choose_style(strategy), criterion.id) + rng.gauss(0, 0.25)
            for rater, (bias, noise) in SIMULATED_RATERS.items():
                score = min(5, max(1, round(quality + rng.gauss(bias, noise))))
                yield {
                    "output_id": case.id,
                    "criterion": criterion.id,
                    "rater": rater,
                    "score": score,
                    "simulated": True,
                }
