"""Read score files: classify the columns, resolve the rubric, then parse every cell."""

from evalcore.errors import InputError, Problem
from evalcore.formats.score_sheets.cells import (
    DEFAULT_CRITERION,
    ScoreSheet,
    build_score_sheet,
    check_columns,
    count_values_by_criterion,
)
from evalcore.formats.score_sheets.column_roles import ExpectedSide
from evalcore.formats.score_sheets.columns import plan_columns
from evalcore.formats.score_sheets.judgments import add_judgments
from evalcore.formats.score_sheets.labels import add_labels
from evalcore.formats.score_sheets.levels import LevelParser, check_mapping
from evalcore.formats.score_sheets.rows import TUNING_HEADER_PREFIX, ParsedScores
from evalcore.formats.score_sheets.rubric_inference import (
    INFERRED_SUFFIX,
    apply_scale_range,
    describe_scale,
    infer_rubric,
)
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.documents import read_spec
from evalcore.tabular.headers import match_field_headers, normalize_header
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.problems import format_value_list, quote_value
from evalcore.tabular.readers import FileContents, read_contents
from evalcore.tabular.row_ids import TEXT_FIELDS
from evalcore.tabular.source import InputSource
from evalcore.tabular.table import Table


def read_rubric(source: InputSource) -> RubricSpec:
    return read_spec(source, RubricSpec)


def _read_embedded_rubric(contents: FileContents | None) -> RubricSpec | None:
    """Return the rubric in the `run` record of a run archive. Other files have none."""
    if not (contents and contents.parts and "run" in contents.parts):
        return None
    table = contents.get_table("run")
    line, record = next(table.iter_records())
    return RubricSpec.parse(record["rubric"], table.name, line) if record.get("rubric") else None


def read_scores(
    labels: InputSource | None,
    judgments: InputSource | None,
    rubric: RubricSpec | None,
    layout: TableLayout | None = None,
) -> ParsedScores:
    """Read `labels` and `judgments`, which may be the same file. Infer a rubric if `rubric` is None."""
    layout = layout or TableLayout()
    label_contents = read_contents(labels, layout.sheet) if labels else None
    is_shared = labels and judgments and labels.data == judgments.data
    judgment_contents = label_contents if is_shared else read_contents(judgments, layout.sheet) if judgments else None
    rubric = rubric or _read_embedded_rubric(label_contents) or _read_embedded_rubric(judgment_contents)
    label_table = label_contents.get_table("labels") if label_contents else None
    judgment_table = judgment_contents.get_table("judgments") if judgment_contents else None
    if label_table and label_table is judgment_table:
        return parse_score_tables([(label_table, "both")], rubric, layout, lists_all_outputs=True)
    sides: list[tuple[Table | None, ExpectedSide]] = [(label_table, "human"), (judgment_table, "model")]
    return parse_score_tables([(table, side) for table, side in sides if table], rubric, layout)


def read_sheet(source: InputSource, rubric: RubricSpec | None, layout: TableLayout | None = None) -> ParsedScores:
    """Read the labels in `source`, and any judgments that it also contains."""
    layout = layout or TableLayout()
    contents = read_contents(source, layout.sheet)
    rubric = rubric or _read_embedded_rubric(contents)
    tables = find_score_tables(contents, layout, rubric, has_labels=True)
    if all(expected_side == "model" for _, expected_side in tables):
        # In a label file, `evaluator` names raters. Any other table is rejected for its missing column.
        table = contents.get_table("labels")
        plan = plan_columns(table, layout, build_level_parsers(rubric, layout), "human")
        tables = [(table, "both" if "judge" in plan.fields else "human")]
    scores = parse_score_tables(tables, rubric, layout, lists_all_outputs=contents.parts is None)
    if not scores.judgments:
        scores.notices.append("No column was read as a judge's scores. If one is, say so (--column HEADER=model).")
    return scores


def find_score_tables(
    contents: FileContents, layout: TableLayout, rubric: RubricSpec | None, has_labels: bool = False
) -> list[tuple[Table, ExpectedSide]]:
    """Return each table of `contents` that has scores, with its side. `has_labels` marks a file given as labels."""
    if contents.parts is not None:
        parts: list[tuple[str, ExpectedSide]] = [("labels", "human"), ("judgments", "model")]
        return [(contents.get_table(part), side) for part, side in parts if contents.has_part(part)]
    table = contents.get_table("outputs")
    plan = plan_columns(table, layout, build_level_parsers(rubric, layout), "both")
    sides = {column.side for column in plan.score_columns}
    if sides == {"model"} and not has_labels and _can_judge_field_be_raters(table, layout, rubric):
        return [(table, "both")]  # `check_columns` then requires an explicit role
    if "model" in sides:
        return [(table, "both" if len(sides) > 1 else "model")]
    return [(table, "human")] if sides else []


def _can_judge_field_be_raters(table: Table, layout: TableLayout, rubric: RubricSpec | None) -> bool:
    """Return whether the column of judges' names would be read as raters' names in a file of labels."""
    fields = layout.resolve_fields(table)
    if "rater" in fields or normalize_header(fields.get("judge", "judge")) == "judge":
        return False
    return "rater" in plan_columns(table, layout, build_level_parsers(rubric, layout), "human").fields


def build_level_parsers(rubric: RubricSpec | None, layout: TableLayout) -> dict[str, LevelParser]:
    return {spec.id: LevelParser(spec, layout.levels) for spec in rubric.criteria} if rubric else {}


def parse_score_tables(
    tables: list[tuple[Table, ExpectedSide]],
    rubric: RubricSpec | None,
    layout: TableLayout,
    lists_all_outputs: bool = False,
) -> ParsedScores:
    """Parse `tables`. `lists_all_outputs` means that the only table has a row for every output, scored or not."""
    if rubric and layout.scale_range:
        rubric = _rescale_rubric(rubric, layout.scale_range, tables[0][0].notices)
    layout.check_columns([table for table, _ in tables])
    sheets = [
        build_score_sheet(table, layout, build_level_parsers(rubric, layout), expected_side)
        for table, expected_side in tables
    ]
    for sheet, (_, expected_side) in zip(sheets, tables, strict=True):
        check_columns(sheet, expected_side, build_level_parsers(rubric, layout))
    scores = ParsedScores(rubric) if rubric else _create_scores_with_inferred_rubric(sheets, layout)
    parsers = build_level_parsers(scores.rubric, layout)
    check_mapping(list(parsers.values()), layout.levels)
    problems: list[Problem] = []
    for sheet in sheets:
        try:
            _add_sheet(scores, sheet, parsers)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(problems)
    if lists_all_outputs and sheets[0].plan.fields.keys() & {"id", "output_id", "case_id", *TEXT_FIELDS}:
        scores.output_sheet = sheets[0].table, sheets[0].plan.fields
    scores.notices += [notice for parser in parsers.values() if (notice := parser.describe_mappings())]
    return scores


def _rescale_rubric(rubric: RubricSpec, scale_range: range, notices: list[str]) -> RubricSpec:
    """Apply `scale_range` to a rubric that an earlier import inferred. A written rubric keeps its levels."""
    if not rubric.name.endswith(INFERRED_SUFFIX):
        notices.append(f"The rubric {quote_value(rubric.name)} sets the levels, so the given scale was not used.")
        return rubric
    if (rescaled := apply_scale_range(rubric, scale_range)) != rubric:
        notices.append("The scale has changed. Import any earlier labels and judgments again to move them to it.")
    return rescaled


def _create_scores_with_inferred_rubric(sheets: list[ScoreSheet], layout: TableLayout) -> ParsedScores:
    label_counts, judgment_counts = count_values_by_criterion(sheets)
    if len(criterion_names := {*label_counts, *judgment_counts} - {DEFAULT_CRITERION}) == 1:
        # If only one side names the sole criterion, it applies to the other side too.
        label_counts, judgment_counts = count_values_by_criterion(sheets, criterion_names.pop())
    questions = {key: text for sheet in sheets for key, text in sheet.table.questions.items()}
    rubric = infer_rubric(
        label_counts, judgment_counts, layout.levels, questions, sheets[0].table.name, layout.scale_range
    )
    scales = "; ".join(map(describe_scale, rubric.criteria))
    return ParsedScores(rubric, True, notices=[f"No rubric was given, so one was inferred from the values: {scales}."])


def _add_sheet(scores: ParsedScores, sheet: ScoreSheet, parsers: dict[str, LevelParser]) -> None:
    if "human" in sheet.sides:
        add_labels(scores, sheet, parsers)
    if "model" in sheet.sides:
        add_judgments(scores, sheet, parsers)
    sheet.problems.raise_if_any()
    if "human" in sheet.sides and not (scores.labels or scores.rulings):
        raise InputError(Problem("contains no labels: every score is blank", sheet.table.name))
    if sheet.case_ids != sheet.output_ids:
        ids = zip(sheet.output_ids, sheet.case_ids, strict=True)
        scores.cases |= {output_id: case_id for output_id, case_id in ids if case_id and case_id != output_id}
    notices = dict.fromkeys([*_describe_inferred_columns(sheet), *sheet.table.notices])
    scores.notices += [f"{sheet.table.name}: {notice}" for notice in notices]


def _describe_inferred_columns(sheet: ScoreSheet) -> list[str]:
    """Return notices about inferred column roles. A file in the documented format has none."""
    notices = []
    descriptions = {"human": "people's scores", "final": "final labels", "model": "judges' scores"}
    for side, description in descriptions.items():
        columns = [column for column in sheet.score_columns if column.side == side]
        if columns and [column.header.casefold() for column in columns] != ["score"]:
            are_criteria = all(column.criterion and not column.source for column in columns)
            suffix = ", a column for each criterion" if are_criteria and len(columns) > 1 else ""
            notices.append(f"Read {format_value_list(column.header for column in columns)} as {description}{suffix}.")
    fields, explicit_roles = sheet.plan.fields, sheet.layout.get_explicit_roles(sheet.table)
    if id_parts := [header for header in sheet.plan.id_parts if header not in explicit_roles]:
        notices.append(f"Read {format_value_list(id_parts)} together as the output's id.")
    header = fields.get("rater")
    if header and header not in explicit_roles and not match_field_headers([header], ["rater"]):
        notices.append(f"Read {quote_value(header)} as the names of people, not of judges.")
    tuning_headers = [TUNING_HEADER_PREFIX + column.header for column in sheet.score_columns]
    return notices + sheet.layout.describe_unused_columns(sheet.table, [*sheet.plan.get_roles(), *tuning_headers])
