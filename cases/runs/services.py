"""Parse a pushed run, find its dataset, and grade and store it."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import PurePath

from cases.checks.grading import has_hard_checks
from cases.checks.spec import CaseSpec
from cases.datasets.versions import find_latest_version, get_latest_version, get_version_cases, load_case_specs
from cases.models import Case, DatasetVersion, Privacy, Run
from cases.parsers import OutputRow, read_run
from cases.runs.storage import RunDetails, store_run
from cases.scorecards.graded_run import GradedRun, grade_outputs
from evalcore.errors import InputError, Problem
from evalcore.formatting import format_count
from evalcore.schema import MAX_NAME_CHARS, Name
from evalcore.tabular.cells import to_cell_name
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.problems import format_value_list
from projects.access import Access
from projects.api.uploads import Upload
from projects.models import Project

MAX_SAMPLED_CASES = 500


class RunPushRequest(RunDetails):
    """`cases` defaults to the latest version of `dataset`, or of the dataset that has the outputs' case ids.

    If there is no such dataset, the cases are derived from the outputs' `input`.
    """

    outputs: Upload
    cases: Upload | None = None
    dataset: Name | None = None
    layout: TableLayout | None = None


def push_outputs(access: Access, request: RunPushRequest, notices: list[str] | None = None) -> tuple[Run, bool]:
    """Return the run and whether it was created. Parser notices are appended to `notices`."""
    return store_run(access, request, *_read_and_grade(access, request, notices))


def _read_and_grade(
    access: Access, request: RunPushRequest, notices: list[str] | None
) -> tuple[GradedRun, str | DatasetVersion]:
    """A separate function, so that the parsed rows are freed before the run is stored."""
    cases, outputs = read_run(request.outputs, request.cases, request.layout, notices)
    file = request.outputs.name
    if request.cases:
        return grade_outputs(cases, outputs, file), request.dataset or _derive_dataset_name(request.cases.name)
    return grade_with_dataset(access.project, request.dataset, lambda: cases, outputs, file, notices)


def grade_with_dataset(
    project: Project,
    dataset: str | None,
    get_file_cases: Callable[[], list[CaseSpec] | None],
    outputs: Sequence[OutputRow],
    file: str,
    notices: list[str] | None = None,
) -> tuple[GradedRun, str | DatasetVersion]:
    """Grade `outputs` on `dataset`, on the dataset with their case ids, or else on `get_file_cases()`."""
    get_file_cases, notices = cache(get_file_cases), [] if notices is None else notices
    if not dataset and (matching_version := find_dataset_version(project, get_file_cases(), outputs, file)):
        dataset = matching_version.dataset.name
        notices.append(f"The case ids match the dataset {dataset!r}, so its cases and checks were used.")
    if dataset and (version := find_latest_version(project, dataset)):
        cases = load_case_specs(version)
        erased_keys = set(version.dataset.cases.filter(erased=True).values_list("key", flat=True))
        erased_keys -= {case.id for case in cases}
        rows = [row for row in outputs if row.case_id not in erased_keys]
        if cases and rows:
            if count := len(outputs) - len(rows):
                notices.append(f"Left out {format_count(count, 'output')} for erased cases of {dataset!r}.")
            # Returning the name creates a new version without the erased cases.
            return grade_outputs(cases, rows, file), version if len(cases) == version.size else dataset
        if cases or not any(row.input for row in outputs):
            raise InputError(f"These cases of the dataset {dataset!r} have been erased. Send the cases again.")
    return grade_outputs(get_file_cases(), outputs, file), dataset or _derive_dataset_name(file)


def _derive_dataset_name(file: str) -> str:
    return PurePath(file).stem[:MAX_NAME_CHARS]


def find_dataset_version(
    project: Project, file_cases: Sequence[CaseSpec] | None, outputs: Sequence[OutputRow], file: str
) -> DatasetVersion | None:
    """Return the latest version that has rules and most of the cases of `outputs`, if there is one.

    A majority suffices, so that one mistyped id is reported instead of disabling every check.
    Raise InputError if datasets with different content match.
    """
    if file_cases and any(map(has_hard_checks, file_cases)):
        return None
    if not any(map(_has_output, outputs)):
        return None  # a sheet of scores without text has nothing to check
    inputs = {row.case_id: row.input for row in outputs}
    briefs = {case.id: case.brief for case in file_cases or ()}
    keys = list(inputs)[:: len(inputs) // MAX_SAMPLED_CASES + 1]

    def is_same_task(case: Case) -> bool:
        pairs = (to_cell_name(inputs[case.key]), to_cell_name(case.input)), (briefs.get(case.key), case.brief)
        return all(not submitted or not stored or submitted == stored for submitted, stored in pairs)

    dataset_ids = Case.objects.filter(dataset__project=project, key__in=keys).values("dataset")
    matches = []
    for dataset in project.datasets.filter(pk__in=dataset_ids).order_by("pk"):
        if version := get_latest_version(dataset):
            cases = list(filter(is_same_task, get_version_cases(version).filter(key__in=keys)))
            is_protected = dataset.privacy == Privacy.RESTRICTED or version.holdout_size
            has_rules = is_protected or any(map(has_hard_checks, cases))
            if has_rules and len(cases) > len(keys) / 2:
                matches.append(version)
    if len({(version.digest, version.dataset.privacy) for version in matches}) > 1:
        names = format_value_list(version.dataset.name for version in matches)
        message = f"its case ids match the datasets {names}; choose one (--dataset NAME)"
        raise InputError(Problem(message, file))
    return matches[0] if matches else None


def _has_output(row: OutputRow) -> bool:
    has_text = (row.output, row.title, row.body) != (None, None, None)
    return has_text or bool(row.output_a or row.output_b or row.error)
