"""Read a generation's calls, outputs and variant totals, and the data source of the system-by-case matrix."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from django.db.models import Avg, Count, F, Q, QuerySet, Sum
from django.shortcuts import get_object_or_404
from django.urls import reverse
from pydantic import Field

from cases.datasets.versions import get_version_cases
from cases.models import Case, DatasetVersion, Output, Run
from evalcore.schema import ResponseSchema, compute_digest
from model_calls.models import Call, Job
from projects.access import Access
from prompts.models import AssertionResult, Generation, Variant

# The only check of an output whose grading timed out. It has no result.
NOT_GRADED = "not_graded"


LARGE_RUN_ITEM_COUNT = 5000


def build_output_key(generation: Generation, case: str, variant: str, repeat: int) -> str:
    """Return the `output_id`: `CASE` if it has one output, or else `CASE:VARIANT`, `CASE:VARIANT:2` and so on."""
    if generation.size == generation.case_count:
        return case
    key = f"{case}:{variant}" + (f":{repeat + 1}" if repeat else "")
    if len(key) > 200 or ":" in case or ":" in variant:
        return f"{key[:180]}~{compute_digest([case, variant, repeat])[:12]}"
    return key


def get_split_cases(version: DatasetVersion, split: str) -> QuerySet[Case]:
    return get_version_cases(version) if split == "all" else get_version_cases(version).filter(split=split)


def get_case_calls(job: Job, case_ids: Collection[int | None]) -> QuerySet[Call]:
    """`+ 0` prevents use of the index on `job`, which would scan the whole job for each batch of cases."""
    return Call.objects.alias(owner=F("job_id") + 0).filter(case_id__in=case_ids, owner=job.pk)


class VariantTotals(ResponseSchema):
    cost_usd: float | None = Field(description="Null where the model's price is unknown.")
    latency_ms: float | None = Field(description="Per output: the sum of each step's mean latency.")
    yes: int = 0
    no: int = 0
    unanswered: int = 0


def compute_variant_totals(generation: Generation) -> dict[int, VariantTotals]:
    """Return the totals by variant id."""
    variant_ids = generation.variants.values_list("id", flat=True)
    totals = {pk: VariantTotals(cost_usd=0, latency_ms=None) for pk in variant_ids}
    unpriced = Count("id", filter=Q(cost_usd=None, output_tokens__gt=0))
    for job in generation.jobs:
        steps: Any = job.calls.values_list("subject", "step")
        steps = steps.annotate(Sum("cost_usd"), unpriced=unpriced, time=Avg("latency_ms"))
        for variant, _, cost, unpriced_count, latency in steps:
            total = totals[variant]
            previous = total.cost_usd
            total.cost_usd = None if unpriced_count or previous is None else previous + (cost or 0)
            if latency is not None and job == generation.job:
                total.latency_ms = (total.latency_ms or 0) + latency
    answers = AssertionResult.objects.filter(variant__generation=generation).values_list("variant", "yes")
    for variant, yes, count in answers.annotate(Count("id")):
        setattr(totals[variant], {True: "yes", False: "no", None: "unanswered"}[yes], count)
    return totals


@dataclass(frozen=True)
class MatrixSource:
    """A stored run or an unfinished generation.

    `generation` is None for a pushed run, and `run` is None until a generation ends.
    """

    name: str
    version: DatasetVersion
    outputs: QuerySet[Any]  # of `Output` or `PendingOutput`
    url: str
    run: Run | None
    generation: Generation | None

    @classmethod
    def from_run(cls, run: Run) -> Self:
        generation = Generation.objects.select_related("job", "assertion_job").filter(run=run).first()
        url = reverse("matrix", args=[run.project.slug, run.id])
        return cls(run.name, run.dataset_version, run.outputs.all(), url, run, generation)

    @classmethod
    def from_generation(cls, generation: Generation) -> Self:
        if generation.run:
            return cls.from_run(generation.run)
        url = reverse("generation", args=[generation.project.slug, generation.id])
        outputs = generation.pending_outputs.all()
        return cls(generation.name, generation.dataset_version, outputs, url, None, generation)

    @cached_property
    def variants(self) -> dict[str, Variant]:
        variants = self.generation.variants.select_related("prompt") if self.generation else ()
        return {variant.key: variant for variant in variants}

    def get_display_name(self, system: str) -> str:
        """Return the variant's current name. `system` is its id, which a rename does not change."""
        names = {key: variant.prompt.name for key, variant in self.variants.items()}
        is_unique = list(names.values()).count(names.get(system, "")) == 1
        return names[system] if is_unique else system

    def get_case_outputs(self, case_ids: Collection[int]) -> QuerySet[Any]:
        """`+ 0` prevents use of the index on `run`, which would scan a large run for a few cases."""
        if not self.run or self.run.item_count < LARGE_RUN_ITEM_COUNT:
            return self.outputs.filter(case_id__in=case_ids)
        return Output.objects.alias(owner=F("run_id") + 0).filter(case_id__in=case_ids, owner=self.run.pk)

    @property
    def cases(self) -> QuerySet[Case]:
        return get_split_cases(self.version, self.generation.split if self.generation else "all")


def get_generations(access: Access) -> QuerySet[Generation]:
    return access.project.generations.select_related("job", "assertion_job", "run", "dataset_version__dataset")


def get_matrix_source(access: Access, run_id: int | None = None, generation_id: int | None = None) -> MatrixSource:
    if run_id is None:
        return MatrixSource.from_generation(get_object_or_404(get_generations(access), pk=generation_id))
    runs = access.project.runs.select_related("dataset_version__dataset")
    return MatrixSource.from_run(get_object_or_404(runs, pk=run_id))
