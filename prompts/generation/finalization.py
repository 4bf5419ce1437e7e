"""Store a generation's outputs as a run after its last call ends."""

from datetime import timedelta
from itertools import starmap

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from cases.checks.grading import intern_check_result
from cases.checks.spec import CaseSpec
from cases.models import Run
from cases.runs.storage import RunDetails, store_run
from cases.scorecards.graded_run import GradedItem, GradedOutput, GradedRun
from evalcore.errors import ConflictError
from evalcore.tabular.interning import JsonInterner
from model_calls.models import JobState
from projects.access import Access
from prompts.generation.selectors import NOT_GRADED, compute_variant_totals, get_split_cases
from prompts.generation.services import start_assertion_job
from prompts.models import Generation

FINALIZATION_GRACE_PERIOD = timedelta(minutes=1)


def finish_generation(generation_id: int) -> None:
    """Start the assertion job or store the run, whichever is due.

    It is idempotent and safe across processes, because `store_run` stores identical outputs once per name.
    """
    unfinished = Generation.objects.filter(pk=generation_id, ended=False, job__state=JobState.DONE)
    if (generated := unfinished.filter(assertion_job=None).first()) and find_grading_timeout(generated):
        # As with a file, a timeout rejects all outputs: which ones it affects depends on their order.
        _end_generation(generated, None)
    if unjudged := unfinished.filter(assertion_job=None).exclude(judge_model="").first():
        start_assertion_job(unjudged)
    unfinished = unfinished.filter(Q(assertion_job=None) | Q(assertion_job__state=JobState.DONE))
    generation = unfinished.select_related("project", "created_by", "dataset_version").first()
    graded_run = generation and _load_graded_run(generation)
    # Missing items mean that another process has stored the run and deleted the pending outputs.
    if not generation or not graded_run or len(graded_run.items) < generation.size:
        return
    # A run of only errors would look like a quality regression, and become the next run's baseline.
    has_output = any(not item.output.error for item in graded_run.items)
    _end_generation(generation, _store_generated_run(generation, graded_run) if has_output else None)


def find_grading_timeout(generation: Generation) -> str | None:
    """Return the error message of a pending output whose checks timed out, or None."""
    ungraded = generation.pending_outputs.filter(passed=None).values_list("checks", flat=True)
    errors = (checks[0][2] for checks in ungraded.iterator() if checks and checks[0][0] == NOT_GRADED)
    return min(errors, default=None)


def _end_generation(generation: Generation, run: Run | None) -> None:
    totals = compute_variant_totals(generation)
    unfinished = Generation.objects.filter(pk=generation.pk, ended=False)
    with transaction.atomic():
        if not unfinished.update(run=run, ended=True, name=run.name if run else generation.name):
            return
        for variant, total in totals.items():
            generation.variants.filter(pk=variant).update(totals=total.model_dump())
        if run:
            generation.pending_outputs.all().delete()
            # An output that was erased while pending must not be judged or labelled as an empty output.
            for rows in (run.items, run.outputs):
                rows.filter(case__erased=True).update(erased=True)


def finish_overdue_generations() -> None:
    """Finish generations whose worker exited between the job's last call and `finish_generation`."""
    cutoff = timezone.now() - FINALIZATION_GRACE_PERIOD
    overdue = Generation.objects.filter(ended=False, job__state=JobState.DONE, job__ended_at__lt=cutoff)
    for generation_id in overdue.values_list("id", flat=True):
        finish_generation(generation_id)


def _load_graded_run(generation: Generation) -> GradedRun:
    """Order the items by case, variant and repeat, independently of the order in which calls ended."""
    split_cases = get_split_cases(generation.dataset_version, generation.split)
    fields, interner = ("category", "split", "constraints", "assertions"), JsonInterner()
    cases = {
        pk: CaseSpec.model_construct(id=key, **dict(zip(fields, map(interner, values), strict=True)))
        for pk, key, *values in split_cases.values_list("id", "key", *fields).iterator()
    }
    case_indexes = {pk: index for index, pk in enumerate(cases)}
    variant_keys = list(generation.variants.values_list("key", flat=True))
    rows = generation.pending_outputs.values_list("case_id", "repeat", "key", *GradedOutput._fields)
    items = {}
    for case, repeat, key, *output_fields, checks in rows.iterator():
        output = GradedOutput._make([*output_fields, list(starmap(intern_check_result, checks))])
        sort_key = case_indexes[case], variant_keys.index(output.system), repeat
        items[sort_key] = GradedItem(key, cases[case], output, None)
    return GradedRun(list(cases.values()), [items[sort_key] for sort_key in sorted(items)], [])


def _store_generated_run(generation: Generation, graded_run: GradedRun) -> Run:
    access = Access(generation.project, generation.created_by, "", frozenset())

    def store_as(name: str) -> Run:
        details = RunDetails(name=name, **generation.details)
        return store_run(access, details, graded_run, generation.dataset_version)[0]

    try:
        return store_as(generation.name)
    except ConflictError:  # a push used the name after the generation started
        return store_as(f"{generation.name[:170]} (generation {generation.id})")
