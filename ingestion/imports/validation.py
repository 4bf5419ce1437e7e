"""Parse a file and validate it against the project, without storing anything."""

import math
from dataclasses import dataclass, field
from functools import partial

from cases.models import DatasetVersion, Run
from cases.parsers import parse_outputs
from cases.parsers.cases import find_nested_headers
from cases.parsers.runs import exclude_missing_outputs, parse_embedded_cases
from cases.runs.services import grade_with_dataset
from cases.scorecards.graded_run import GradedRun
from evalcore.errors import InputError, NotFoundError
from evalcore.formats.score_sheets import ParsedScores
from evalcore.formats.score_sheets.cells import (
    build_missing_id_problem,
    build_missing_text_problem,
    build_uncorrelated_column_problems,
)
from evalcore.formats.score_sheets.column_roles import ExpectedSide
from evalcore.formats.score_sheets.columns import ColumnPlan, plan_columns
from evalcore.formats.score_sheets.rater_detection import find_uncorrelated_rater_columns
from evalcore.formats.score_sheets.reader import build_level_parsers, find_score_tables, parse_score_tables
from evalcore.formats.score_sheets.rubric_inference import describe_scale
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.layout import ID_FIELDS, TableLayout
from evalcore.tabular.problems import quote_value
from evalcore.tabular.readers import FileContents, read_contents
from evalcore.tabular.row_ids import TEXT_FIELDS
from evalcore.tabular.table import Table
from ingestion.exports.archive import read_archive_header
from ingestion.imports.row_matching import check_output_ids, resolve_id_column
from ingestion.imports.rubric_resolution import find_equivalent_rubric, find_rubric_extension, resolve_rubric
from ingestion.imports.schemas import FileImport
from projects.models import Project
from rubrics.models import Criterion


@dataclass(slots=True)
class ParsedImport:
    """A file whose columns are resolved, but whose cells are not yet validated."""

    request: FileImport
    contents: FileContents
    run: Run | None
    items: dict[str, int]
    rubric: RubricSpec | None
    layout: TableLayout
    score_tables: list[tuple[Table, ExpectedSide]]
    notices: list[str]


@dataclass(slots=True)
class ValidatedImport:
    scores: ParsedScores | None = None
    matched: GradedRun | None = None
    dataset: DatasetVersion | str = ""
    widened: list[Criterion] = field(default_factory=list)  # stored criteria that get a wider scale
    notices: list[str] = field(default_factory=list)


def parse_import(project: Project, file_import: FileImport) -> ParsedImport:
    if file_import.kind == "cases":
        return ParsedImport(
            file_import,
            read_contents(file_import.file, file_import.layout.sheet),
            None,
            {},
            None,
            file_import.layout,
            [],
            [],
        )
    run, layout = project.runs.filter(name=file_import.run).first(), file_import.layout
    if run is None and file_import.kind != "all":
        advice = "Push its outputs first, or import a file that contains them as `all`."
        raise NotFoundError(f"There is no run named {quote_value(file_import.run)} in this project. {advice}")
    contents = read_contents(file_import.file, layout.sheet)
    notices = [f"Read {file_import.file.name} as {contents.tool}."] if contents.tool else []
    rubric = resolve_rubric(project, file_import, run, notices, read_archive_header(contents))
    items = dict(run.items.values_list("key", "pk").iterator(5000)) if run else {}
    if file_import.kind == "all" or run is None:
        return ParsedImport(
            file_import, contents, run, items, rubric, layout, find_score_tables(contents, layout, rubric), notices
        )
    table = contents.get_table("judgments" if file_import.kind == "judgments" else "labels")
    layout = resolve_id_column(table, layout, run, items)
    expect: ExpectedSide = "model" if file_import.kind == "judgments" else "human"
    return ParsedImport(file_import, contents, run, items, rubric, layout, [(table, expect)], notices)


def validate_import(project: Project, parsed: ParsedImport) -> ValidatedImport:
    validated = ValidatedImport(notices=list(parsed.notices))
    problems = []
    # Run both steps before raising, so that all problems are reported together.
    for step in (_read_scores, _read_outputs if parsed.request.kind == "all" else _check_ids):
        try:
            step(project, parsed, validated)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(sorted(dict.fromkeys(problems), key=lambda problem: problem.line or math.inf))
    if validated.scores:
        matched = validated.matched
        items = {item.key for item in matched.items if not item.output.error} if matched else parsed.items
        validated.scores.filter_generated_outputs(items)
        validated.notices += validated.scores.notices
    if parsed.request.sample and not (validated.scores and (validated.scores.labels or validated.scores.rulings)):
        raise InputError("Only labels can be declared a random sample.")
    validated.notices = list(dict.fromkeys(validated.notices))
    return validated


def _read_scores(project: Project, parsed: ParsedImport, validated: ValidatedImport) -> None:
    if not parsed.score_tables:
        return
    if parsed.request.kind == "all" and (
        ambiguities := [
            p
            for table, _ in parsed.score_tables
            for p in build_uncorrelated_column_problems(table, find_ambiguous_headers(parsed, table))
        ]
    ):
        raise InputError(ambiguities)
    scores = parse_score_tables(parsed.score_tables, parsed.rubric, parsed.layout)
    if scores.inferred and (equivalent := find_equivalent_rubric(project, scores.rubric, set(scores.judgments.judge))):
        validated.notices.append(f"Used the stored rubric {quote_value(equivalent.name)}, which has the same criteria.")
        scores = parse_score_tables(parsed.score_tables, equivalent, parsed.layout)
    elif scores.inferred and (extension := find_rubric_extension(project, scores)):
        rubric, validated.widened = extension
        scales = "; ".join(map(describe_scale, rubric.criteria))
        validated.notices.append(f"Extended the stored rubric {quote_value(rubric.name)}: {scales}.")
        scores = parse_score_tables(parsed.score_tables, rubric, parsed.layout)
    if parsed.request.kind == "rulings":
        scores.labels, scores.rulings = [], scores.rulings or scores.labels
    validated.scores = scores


def plan_item_columns(parsed: ParsedImport, table: Table) -> ColumnPlan:
    """Plan the columns of `table` with the same settings as for its scores."""
    expect: ExpectedSide = next((expect for scored, expect in parsed.score_tables if scored is table), "both")
    return plan_columns(table, parsed.layout, build_level_parsers(parsed.rubric, parsed.layout), expect)


def find_ambiguous_headers(parsed: ParsedImport, table: Table) -> list[str]:
    """Return the columns that may not be scores. A file of outputs need have none, so bare headers are ambiguous."""
    plan, readers = plan_item_columns(parsed, table), build_level_parsers(parsed.rubric, parsed.layout)
    is_bare = "rater" not in plan.fields and all(column.has_bare_header for column in plan.score_columns)
    if parsed.request.kind == "all" and is_bare and not (readers and len(plan.score_columns) > 1):
        return [column.header for column in plan.score_columns]
    return find_uncorrelated_rater_columns(table, plan.score_columns, readers)


def _read_outputs(project: Project, parsed: ParsedImport, validated: ValidatedImport) -> None:
    table = parsed.contents.get_table("outputs")
    fields = plan_item_columns(parsed, table).fields
    has_text = any(name in fields for name in TEXT_FIELDS)
    if not has_text and fields.keys().isdisjoint(ID_FIELDS) and parsed.score_tables:
        plan, named = plan_item_columns(parsed, table), parsed.layout.get_explicit_roles(table)
        raise InputError(build_missing_id_problem(table, plan, named))
    if not parsed.score_tables:
        parsed.layout.check_columns([table])
        if not has_text and "error" not in fields:
            raise InputError(build_missing_text_problem(table, fields))
        table.notices += parsed.layout.describe_unused_columns(table, [*fields.values(), *find_nested_headers(table)])
    rows = exclude_missing_outputs(parse_outputs(table, fields, require_text=has_text or not parsed.score_tables))
    if not has_text:
        validated.notices.append("The file has no output text, so the run can be measured but not judged again.")
        if validated.scores and any(c.scale.is_pairwise for c in validated.scores.rubric.criteria):
            rows = [row._replace(output_a="", output_b="") for row in rows]
    read_file_cases = partial(parse_embedded_cases, parsed.contents, fields, validated.notices)
    validated.matched, validated.dataset = grade_with_dataset(
        project, _choose_dataset_name(project, parsed), read_file_cases, rows, table.name, validated.notices
    )
    if not any(scored is table for scored, _ in parsed.score_tables):
        validated.notices += table.notices


def _choose_dataset_name(project: Project, parsed: ParsedImport) -> str | None:
    """An archive keeps its dataset's name, unless the project already has a dataset of that name."""
    archive = read_archive_header(parsed.contents)
    if parsed.request.dataset or archive is None or project.datasets.filter(name=archive.dataset).exists():
        return parsed.request.dataset
    return archive.dataset


def _check_ids(project: Project, parsed: ParsedImport, validated: ValidatedImport) -> None:
    assert parsed.run
    for table, _ in parsed.score_tables:
        check_output_ids(table, plan_item_columns(parsed, table).fields, parsed.run, parsed.items)
