"""Validate a score sheet's columns, and extract its score cells before they are matched to levels."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalcore.errors import InputError, Problem
from evalcore.formats.score_sheets.column_roles import SOURCE_FIELDS, ExpectedSide, ScoreColumn
from evalcore.formats.score_sheets.columns import ColumnPlan, find_categorical_columns, plan_columns
from evalcore.formats.score_sheets.header_keywords import infer_header_side, is_person_header
from evalcore.formats.score_sheets.levels import LevelParsers
from evalcore.formats.score_sheets.rater_detection import find_attribute_columns, find_uncorrelated_rater_columns
from evalcore.formats.score_sheets.row_keys import find_merged_rows, suggest_id_columns
from evalcore.formats.score_sheets.rows import select_by_index
from evalcore.rubric_spec import normalize_name
from evalcore.schema import MAX_NAME_CHARS
from evalcore.tabular.cells import to_cell_name
from evalcore.tabular.headers import is_export, normalize_header
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.problems import (
    MAX_PROBLEMS,
    ProblemCollector,
    format_column_options,
    format_value_list,
    quote_value,
)
from evalcore.tabular.row_ids import derive_row_ids, get_id_header, is_long_format
from evalcore.tabular.table import Table

DEFAULT_CRITERION = "quality"
_GENERIC_SOURCE_KEYS = ("", "human", "judge", "llm", "rater", "model", "llmjudge")
_SIDES_TO_READ = {"human": ("human", "final"), "model": ("model",), "both": ("human", "final", "model")}


@dataclass(slots=True)
class ScoreSheet:
    """A table with the inferred role of each column."""

    table: Table
    layout: TableLayout
    plan: ColumnPlan
    problems: ProblemCollector
    output_ids: list[str]
    case_ids: list[str]
    sides: tuple[str, ...]

    @property
    def score_columns(self) -> list[ScoreColumn]:
        return [column for column in self.plan.score_columns if column.side in self.sides]

    def get_field_values(self, name: str) -> list[str]:
        return self.table.get_names(self.plan.fields.get(name))

    def get_criteria(self, column: ScoreColumn, default: str | None) -> list[str]:
        if column.criterion or "criterion" not in self.plan.fields:
            return [column.criterion or self.layout.criterion or default or ""] * len(self.output_ids)
        return self.table.get_keys(self.plan.fields["criterion"], self.problems)

    def get_sources(self, column: ScoreColumn) -> list[str]:
        name = "judge" if column.side == "model" else "rater"
        option = self.layout.judge if name == "judge" else self.layout.rater
        is_generic = normalize_header(column.source) in _GENERIC_SOURCE_KEYS
        is_only_source = len({c.source for c in self.score_columns if c.side == column.side}) == 1
        if option and is_only_source and name not in self.plan.fields:
            return [option] * len(self.output_ids)
        if is_generic and name in self.plan.fields:
            names = self._normalize_source_names(self.plan.fields[name])
            return [value or option for value in names] if option else names
        source = (is_generic and option) or column.source or ("judge" if name == "judge" else "human")
        return [source[:MAX_NAME_CHARS]] * len(self.output_ids)

    def _normalize_source_names(self, header: str) -> list[str]:
        """Replace names that differ only in case by their most common spelling, unless the table is an export."""
        names = self.table.get_keys(header, self.problems)
        distinct = self.table.get_distinct_names(header)
        if is_export(self.table.columns) or len(set(map(normalize_name, distinct))) == len(distinct):
            return names
        most_common: dict[str, str] = {}
        spellings = {
            name: most_common.setdefault(normalize_name(name), name) for name, _ in Counter(names).most_common()
        }
        self.table.notices += [f"Read {quote_value(a)} as {quote_value(b)}." for a, b in spellings.items() if a != b][
            :5
        ]
        return [spellings[name] for name in names]


def build_score_sheet(
    table: Table, layout: TableLayout, parsers: LevelParsers, expected_side: ExpectedSide
) -> ScoreSheet:
    plan = plan_columns(table, layout, parsers, expected_side)
    problems = ProblemCollector(table.name)
    output_ids, case_ids = derive_row_ids(table, plan.fields, problems)
    if expected_side == "both" and not any(output_ids) and not is_long_format(plan.fields):
        output_ids = [f"line-{line}" for line in table.lines]
    return ScoreSheet(table, layout, plan, problems, output_ids, case_ids, _SIDES_TO_READ[expected_side])


def check_columns(sheet: ScoreSheet, expected_side: ExpectedSide, parsers: LevelParsers) -> None:
    table, sides = sheet.table, {column.side for column in sheet.score_columns}
    explicit_roles, problems = sheet.layout.get_explicit_roles(table), []
    if not any(sheet.output_ids):
        problems.append(build_missing_id_problem(table, sheet.plan, explicit_roles))
    if expected_side != "model" and not sides & {"human", "final"}:
        problems.append(_build_missing_column_problem(table, "people's scores", _suggest_label_columns(sheet)))
    if expected_side != "human" and "model" not in sides:
        advice = "Say which does (--column HEADER=model)"
        problems.append(_build_missing_column_problem(table, "a judge's scores", advice))
    problems += [
        table.build_header_problem(
            f"two columns are named {quote_value(table.repeated_headers[column.header])}, and this one may hold "
            f"scores; rename one, or ignore it ({format_column_options({column.header: 'ignore'})})",
            column.header,
        )
        for column in sheet.score_columns
        if column.header in table.repeated_headers and column.header not in explicit_roles
    ]
    if sheet.score_columns and not problems:
        problems += find_merged_rows(table, sheet.plan.fields, sheet.score_columns, explicit_roles, sheet.output_ids)
    if expected_side != "model":
        # A column that is already reported as part of the id is not reported again as uncorrelated.
        advice = " ".join(problem.message for problem in problems)
        headers = find_uncorrelated_rater_columns(table, sheet.plan.score_columns, parsers)
        problems += build_uncorrelated_column_problems(
            table, [h for h in headers if format_column_options({h: "output_id"}) not in advice]
        )
        problems += _find_judges_among_raters(sheet)
    if expected_side != "model" and not parsers and "rater" in sheet.plan.fields and not table.score_headers:
        reported = {problem.field for problem in problems}
        columns = [column for column in sheet.score_columns if column.header not in reported]
        problems += find_attribute_columns(table, columns, sheet.output_ids, sheet.get_field_values("rater"))
    if problems:
        raise InputError(problems)


def build_missing_id_problem(table: Table, plan: ColumnPlan, explicit_roles: Mapping[str, str]) -> Problem:
    advice = suggest_id_columns(table, plan.fields, plan.score_columns, explicit_roles)
    return _build_missing_column_problem(table, "output ids or texts", advice)


def build_missing_text_problem(table: Table, fields: Mapping[str, str]) -> Problem:
    """Suggest the unused column with the longest texts as the output."""
    headers = [h for h, cells in table.columns.items() if h not in fields.values() and isinstance(cells[0], str)]
    header = max(headers, key=lambda header: sum(map(len, table.get_distinct_names(header))), default="HEADER")
    advice = f"Name a column output, or say which does ({format_column_options({header: 'output'})})"
    return _build_missing_column_problem(table, "the outputs' texts", advice)


def _build_missing_column_problem(table: Table, content: str, advice: str) -> Problem:
    available = f"it has {(headers := format_value_list(table.columns))}"
    if table.sheets[1:]:
        available = f"its sheet {quote_value(table.sheets[0])} has {headers}, and its other sheets were not read"
    return table.build_header_problem(f"no column holds {content}; {available}. {advice}")


def _suggest_label_columns(sheet: ScoreSheet) -> str:
    table, fields = sheet.table, sheet.plan.fields
    if "judge" in fields and "rater" not in fields:
        options = format_column_options({fields["judge"]: "rater"})
        question = f"If {quote_value(fields['judge'])} names people, say so ({options})"
        alternative = f"If it names judges ({format_column_options({fields['judge']: 'judge'})})"
        return f"{question}. {alternative}, people's scores need a column of their own (--column HEADER=human)"
    used = {h for h, role in sheet.plan.get_roles().items() if role != "category"}
    headers = find_categorical_columns(table, used | sheet.layout.get_explicit_roles(table).keys())[:12]
    if not headers:
        return "Say which does (--column HEADER=human)"
    # Columns that share no value answer different questions, so they must not become raters of one criterion.
    values = [value for header in headers for value in table.get_distinct_names(header) - {""}]
    are_criteria = len(headers) > 1 and len(values) == len(set(values))
    roles = {header: f"human:{header}" if are_criteria else "human" for header in headers}
    person_headers = [header for header in table.columns if header not in used and is_person_header(header)]
    has_repeated_ids = len(set(sheet.output_ids)) < len(sheet.output_ids)
    if len(person_headers) == 1 and "rater" not in fields and has_repeated_ids:
        roles[person_headers[0]] = "rater"
    return f"If any of these columns do, name those ({format_column_options(roles)})"


def build_uncorrelated_column_problems(table: Table, headers: list[str]) -> list[Problem]:
    message = "may be a person's scores, but correlates with no other score column; set its role"
    return [
        table.build_header_problem(f"{message} ({format_column_options({header: 'ignore'})}, =human or =model)", header)
        for header in headers[:MAX_PROBLEMS]
    ]


def _find_judges_among_raters(sheet: ScoreSheet) -> list[Problem]:
    """Report judge names in the rater column. Stored as labels, a judge's scores would certify that judge."""
    table, header = sheet.table, sheet.plan.fields.get("rater")
    if header is None or header == "rater" or header in sheet.layout.get_explicit_roles(table):
        return []
    judges = sorted(name for name in table.get_distinct_names(header) if infer_header_side(name) == "model")
    if not 0 < len(judges) < len(table.get_distinct_names(header) - {""}):
        return []
    message = f"{format_value_list(judges)} may name a judge, not a person. Move a judge's rows to a file of their own"
    advice = f"or say that all are people ({format_column_options({header: 'rater'})})"
    return [table.build_header_problem(f"{message}, {advice}", header)]


def count_values_by_criterion(
    sheets: list[ScoreSheet], default: str | None = None
) -> tuple[dict[str, Counter[str]], dict[str, Counter[str]]]:
    """Count the label values and the judgment values, keyed by the first spelling of each criterion."""
    label_counts: dict[str, Counter[str]] = defaultdict(Counter)
    judgment_counts: dict[str, Counter[str]] = defaultdict(Counter)
    spellings: dict[str, str] = {}
    for sheet in sheets:
        for column in sheet.score_columns:
            criteria = sheet.get_criteria(column, default or DEFAULT_CRITERION)
            pairs = zip(criteria, sheet.table.get_names(column.header), strict=True)
            for (criterion, text), count in Counter(pairs).items():
                if criterion:
                    key = spellings.setdefault(normalize_name(criterion), criterion)
                    (judgment_counts if column.side == "model" else label_counts)[key][text] += count
    return label_counts, judgment_counts


class ScoreCells(NamedTuple):
    """The cells of one score column as parallel sequences, without the rows that lack a required field."""

    row_indexes: Sequence[int] = ()
    criteria: Sequence[str] = ()  # in the rubric's spelling
    sources: Sequence[str] = ()
    texts: Sequence[str] = ()


def extract_score_cells(sheet: ScoreSheet, column: ScoreColumn, parsers: LevelParsers) -> ScoreCells:
    table, fields, problems = sheet.table, sheet.plan.fields, sheet.problems
    spellings = {normalize_header(key): key for key in parsers}
    spellings |= {normalize_name(to_cell_name(key)): key for key in parsers}
    default_criterion = next((key for key in parsers if len(parsers) == 1 or key == DEFAULT_CRITERION), "")
    criterion_names = sheet.get_criteria(column, default_criterion)
    sources, texts = sheet.get_sources(column), table.get_names(column.header)
    criterion_ids = {
        name: name and (spellings.get(normalize_name(name)) or spellings.get(normalize_header(name), ""))
        for name in set(criterion_names)
    }
    if (column.criterion or "criterion" not in fields) and not criterion_ids[criterion_names[0]]:
        if any(texts):
            message = _format_unknown_criterion(criterion_names[0], parsers)
            problems.add(message, table.header_line or table.lines[0], column.header)
        return ScoreCells()
    criteria = list(map(criterion_ids.__getitem__, criterion_names))
    required_columns = [sheet.output_ids, criteria, *([] if column.side == "final" else [sources])]
    if all(map(all, required_columns)):
        return ScoreCells(range(len(texts)), criteria, sources, texts)
    row_indexes = []
    for index, (line, *required_values) in enumerate(zip(table.lines, *required_columns, strict=True)):
        if all(required_values):
            row_indexes.append(index)
        elif not texts[index] and column.side != "model":
            continue
        elif not sheet.output_ids[index]:
            problems.add("is required", line, get_id_header(fields))
        elif not criteria[index]:
            problems.add(_format_unknown_criterion(criterion_names[index], parsers), line, fields["criterion"])
        else:
            option = "--judge-name" if column.side == "model" else "--rater"
            message = f"is required; fill it in, or give one name for all blank cells ({option} NAME)"
            problems.add(message, line, fields[SOURCE_FIELDS[column.side]])
    return ScoreCells(row_indexes, *(select_by_index(values, row_indexes) for values in (criteria, sources, texts)))


def _format_unknown_criterion(criterion: str, parsers: LevelParsers) -> str:
    cause = criterion and f"unknown criterion {quote_value(criterion)}"
    return f"{cause or 'does not say which criterion is scored'}; the rubric has {format_value_list(parsers)}"
