"""The user's options for reading a table whose headers and values are ambiguous."""

import re
from collections.abc import Iterable, Mapping

from pydantic import Field, field_validator

from evalcore.errors import InputError, Problem
from evalcore.schema import InputSchema, Name
from evalcore.tabular.headers import DERIVED_COLUMNS, ITEM_FIELDS, SCORE_FIELDS, match_field_headers, resolve_headers
from evalcore.tabular.problems import format_value_list, quote_value
from evalcore.tabular.row_ids import TEXT_FIELDS
from evalcore.tabular.table import Table

IGNORE = "ignore"
INFERRED_SCALE = "inferred"
_SCALE_RANGE = re.compile(r"(-?[0-9]{1,6})\.\.(-?[0-9]{1,6})")
# Roles of a score column. A criterion and a source may follow: `human:tone:alice`, `model::gpt-4`.
SCORE_SIDES = ("human", "model", "final")
FIELDS = (*ITEM_FIELDS, *SCORE_FIELDS)
# Several columns may have one of these roles. Their values are joined.
ID_FIELDS = ("output_id", "case_id", "id")


class TableLayout(InputSchema):
    columns: dict[str, str] = Field(default={}, description="A header, and what its column holds.")
    levels: dict[str, str] = Field(
        default={}, description="A value in the file (or CRITERION:VALUE), and its level, `n/a` or `blank`."
    )
    criterion: Name | None = Field(default=None, description="The criterion, where the file names none.")
    rater: Name | None = Field(default=None, description="The rater, where the file names none.")
    judge: Name | None = Field(default=None, description="The judge, where the file names none.")
    sheet: str | None = Field(
        default=None, description="The sheet of a workbook. Default: the first with known headers."
    )
    scale: str | None = Field(
        default=None,
        description="With no rubric: `LOW..HIGH` for numeric criteria, or `inferred` to accept the inferred levels.",
    )

    @field_validator("scale")
    @classmethod
    def _validate_scale(cls, scale: str | None) -> str | None:
        if scale not in (None, INFERRED_SCALE):
            bounds = _SCALE_RANGE.fullmatch(scale or "")
            if not bounds or not 0 < int(bounds[2]) - int(bounds[1]) <= 100:
                raise ValueError(f"must be {INFERRED_SCALE} or a range of at most 101 integers, such as 1..10")
        return scale

    @property
    def scale_range(self) -> range | None:
        bounds = _SCALE_RANGE.fullmatch(self.scale or "")
        return range(int(bounds[1]), int(bounds[2]) + 1) if bounds else None

    @field_validator("columns")
    @classmethod
    def _validate_column_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        for header, role in columns.items():
            if role not in (*FIELDS, IGNORE) and role.partition(":")[0] not in SCORE_SIDES:
                choices = ", ".join([*FIELDS, *SCORE_SIDES, IGNORE])
                raise ValueError(
                    f"{quote_value(header)} has the unknown role {quote_value(role)}; choose from {choices}"
                )
        return columns

    def check_columns(self, tables: list[Table]) -> None:
        """Reject a configured column that none of `tables` has. One layout may apply to several files."""
        headers = list(dict.fromkeys(header for table in tables for header in table.columns))
        repeated = [name for table in tables for name in table.repeated_headers.values()]
        if missing := [name for name in self.columns if not resolve_headers({name: ""}, [*headers, *repeated])]:
            message = f"has no column {format_value_list(missing)}; it has {format_value_list(headers)}"
            raise InputError(Problem(message, tables[0].name, tables[0].header_line))

    def describe_unused_columns(self, table: Table, used: Iterable[str]) -> list[str]:
        """Return a notice that lists the columns outside `used`, if there are any."""
        known = {*used, *self.get_explicit_roles(table), *DERIVED_COLUMNS}
        unused = [header for header in table.columns if header not in known]
        return [f"Columns not used: {format_value_list(unused)}."] if unused else []

    def get_explicit_roles(self, table: Table) -> dict[str, str]:
        """Return the role of each header that is in `columns` or has the form `human:tone:alice`."""
        self_describing = {h: h for h in table.columns if h.count(":") == 2 and h.partition(":")[0] in SCORE_SIDES}
        repeated_roles = resolve_headers(self.columns, table.repeated_headers.values())
        repeated_roles = {name.casefold(): role for name, role in repeated_roles.items()}
        repeats = ((header, repeated_roles.get(name.casefold())) for header, name in table.repeated_headers.items())
        # All columns with a repeated header can be ignored at once. Any other role must name one of them.
        ignored = {header: IGNORE for header, role in repeats if role == IGNORE}
        return self_describing | ignored | resolve_headers(self.columns, table.columns)

    def resolve_fields(self, table: Table, field_names: Iterable[str] = FIELDS) -> dict[str, str]:
        """Map each field to its header: the one in `columns`, or else a known spelling."""
        roles = self.get_explicit_roles(table)
        headers_by_field = {f: [h for h in roles if roles[h] == f] for f in roles.values() if f in FIELDS}
        # A part of a composite id also keeps its default role, such as case id or system.
        id_parts = [h for f in ID_FIELDS if len(headers_by_field.get(f, ())) > 1 for h in headers_by_field[f]]
        fields = match_field_headers([h for h in table.columns if h not in roles or h in id_parts], field_names)
        if "output_id" in headers_by_field and fields.get("output_id") in id_parts:
            fields.setdefault("id", fields["output_id"])
        self._check_repeated_headers(table, roles)
        if "output" in fields and len(parts := fields.keys() & {"title", "body"}) == 1:
            # A lone title or body next to a complete output belongs to something else, such as the question.
            cells = zip(table.columns[fields["output"]], table.columns[fields[part := parts.pop()]], strict=True)
            if any(map(all, cells)):
                del fields[part]
        has_ids = {*fields, *roles.values()} & {"output_id", "case_id", "id", *TEXT_FIELDS}
        # Sample numbers recur across outputs, so a column of unique values is a row id.
        if "sample" in fields and not has_ids and table.count_distinct(fields["sample"]) == len(table.lines):
            fields["id"] = fields.pop("sample")
        for field, headers in headers_by_field.items():
            if len(headers) > 1 and field not in ID_FIELDS:
                message = f"the columns {format_value_list(headers)} cannot all have the role {field}; choose one"
                raise InputError(table.build_header_problem(message))
            fields[field] = table.join_columns(headers)
        return fields

    def _check_repeated_headers(self, table: Table, roles: Mapping[str, str]) -> None:
        """Reject a repeated header that names a field other than a note, unless the user has chosen a column."""
        fields = [field for field in FIELDS if field not in ("note", "reason", *roles.values())]
        table.reject_repeated_headers(
            header
            for header, name in table.repeated_headers.items()
            if header not in roles and (match_field_headers([name], fields) or resolve_headers(self.columns, [name]))
        )
