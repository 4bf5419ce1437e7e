"""Store graded outputs as a run, atomically and idempotently."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from django.db import transaction
from pydantic import Field, StringConstraints

from cases.checks.grading import NO_OUTPUT
from cases.checks.text import measure_length
from cases.content_hash import get_task, hash_content
from cases.datasets.versions import DatasetVersionDraft, get_version_cases, publish_version
from cases.models import DatasetVersion, Item, Output, Run, Split
from cases.scorecards.graded_run import GradedOutput, GradedRun
from cases.scorecards.scorecard import build_totals
from evalcore.errors import ConflictError, InputError
from evalcore.schema import InputSchema, Name, compute_digest
from evalweb.bulk import insert_rows, iter_chunks
from projects.access import Access
from projects.models import Project

MAX_FILTER_CHOICES = 200

OptionalHttpUrl = Annotated[str, StringConstraints(max_length=2000, pattern=r"^(https?://\S+)?$")]


class RunDetails(InputSchema):
    name: Name
    branch: str = Field("", max_length=200)
    commit: str = Field("", max_length=200)
    experiment_url: OptionalHttpUrl = ""
    experiment_outcome: str = Field("", max_length=10_000)
    simulated: bool = False


def store_run(
    access: Access, details: RunDetails, graded: GradedRun, dataset: str | DatasetVersion
) -> tuple[Run, bool]:
    """Return the run and whether it was created. `dataset` is the cases' version, or a dataset name."""
    run = stage_run(access, details, graded, dataset)
    return (run, False) if run.published else publish_run(run)


def stage_run(access: Access, details: RunDetails, graded: GradedRun, dataset: str | DatasetVersion) -> Run:
    """Return a new unpublished run, or the published run with the same name and digest."""
    if len({item.output_b is None for item in graded.items}) > 1:
        raise InputError("A run cannot mix single outputs and pairs. Push them as two runs.")
    cases = DatasetVersionDraft(access.project, dataset, graded.cases) if isinstance(dataset, str) else dataset
    digest = _compute_run_digest(cases.digest, graded)
    if existing := _find_identical_run(access.project, details.name, digest):
        return existing
    if isinstance(cases, DatasetVersionDraft):
        cases = cases.stage_version(access, f"Pushed with the run {details.name}")
    run = Run.with_hidden.create(
        project=access.project,
        dataset_version=cases,
        digest=digest,
        created_by=access.user,
        has_pairs=any(item.output_b for item in graded.items),
        holdout_cases=sum(case.split == Split.HOLDOUT for case in graded.cases),
        item_count=sum(not item.output.error for item in graded.items),
        totals=build_totals(details.name, graded.iter_outcomes()).model_dump(mode="json"),
        categories=_list_filter_choices(case.category for case in graded.cases),
        systems=_list_filter_choices(output.system for item in graded.items for output in item[2:] if output),
        **details.model_dump(include=set(RunDetails.model_fields)),
    )
    _store_outputs(run, graded)
    return run


def _list_filter_choices(names: Iterable[str]) -> list[str]:
    return sorted(set(names) - {""})[:MAX_FILTER_CHOICES]


def _compute_run_digest(cases_digest: str, graded: GradedRun) -> str:
    """Hash the cases and outputs independently of row order, which varies between parallel jobs."""
    outputs = (
        (key, case.id, [output[:5] for output in pair if output])
        for key, case, *pair in sorted(graded.items, key=lambda item: item.key)
    )
    return compute_digest([cases_digest, *map(compute_digest, iter_chunks(outputs))])


def _find_identical_run(project: Project, name: str, digest: str) -> Run | None:
    run = project.runs.filter(name=name).first()
    if run and run.digest != digest:
        raise ConflictError(f"The run {name!r} already exists with other cases or outputs. Use a new name.")
    return run


@transaction.atomic
def publish_run(run: Run) -> tuple[Run, bool]:
    # The lock serializes pushes of one name. The later run stays unpublished until `delete_abandoned_writes`.
    project = run.project.lock()
    if existing := _find_identical_run(project, run.name, run.digest):
        return existing, False
    publish_version(run.dataset_version)
    run.published = True
    run.save(update_fields=["published"])
    return run, True


def _store_outputs(run: Run, graded: GradedRun) -> None:
    case_ids = dict(get_version_cases(run.dataset_version).values_list("key", "id").iterator(5000))
    output_fields = ["run_id", "case_id", "key", "side", "failed_checks", *GradedOutput._fields]
    insert_rows(Output, output_fields, _iter_output_rows(run, graded, case_ids))
    item_fields = ["run_id", "case_id", "key", "system", "length", "length_b", "content_hash"]
    insert_rows(Item, [*item_fields, "output_id", "output_b_id"], _iter_item_rows(run, graded, case_ids))


def _iter_item_rows(run: Run, graded: GradedRun, case_ids: dict[str, int]) -> Iterator[tuple[Any, ...]]:
    # Ids increase in the order of `_iter_output_rows`.
    output_ids = iter(run.outputs.order_by("id").values_list("id", flat=True))
    for key, case, a, b in graded.items:
        ids = next(output_ids), next(output_ids) if b else None
        if not a.error:
            system = f"{a.system} vs {b.system}"[:200] if b and a.system != b.system else a.system
            lengths = measure_length(a.text), measure_length(b.text) if b else None
            task = get_task(case.brief, case.input)
            content_hash = hash_content(case.id, key, task, case.reference, a.text, b.text if b else None)
            yield run.id, case_ids[case.id], key, system, *lengths, content_hash, *ids


def _iter_output_rows(run: Run, graded: GradedRun, case_ids: dict[str, int]) -> Iterator[tuple[Any, ...]]:
    def build_row(case_key: str, key: str, side: str, output: GradedOutput) -> tuple[Any, ...]:
        failed = "".join(f" {name} " for name, passed, _ in output.checks if passed is False)
        return (run.id, case_ids[case_key], key, side, failed, *output)

    for key, case, a, b in graded.items:
        yield build_row(case.id, key, "a" if b else "", a)
        if b:
            yield build_row(case.id, key, "b", b)
    missing_output = GradedOutput("", "", None, None, NO_OUTPUT.detail, False, [NO_OUTPUT])
    for case in graded.missing:
        yield build_row(case.id, "", "", missing_output)
