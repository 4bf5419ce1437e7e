"""Parse the optional metadata columns of a score sheet."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache

from pydantic import TypeAdapter

from evalcore.formats.score_sheets.cells import ScoreSheet
from evalcore.formats.score_sheets.rows import TUNING_FLAGS, TUNING_HEADER_PREFIX, DrawInclusion
from evalcore.tabular.cells import parse_boolean, parse_number
from evalcore.tabular.problems import quote_value

MAX_SAMPLE = 10_000


def _parse_column[T](
    sheet: ScoreSheet, name: str, parse: Callable[[str], T | None], default: T, requirement: str
) -> list[T]:
    """Parse the field `name`. `parse` returns None or raises ValueError for a value that violates `requirement`."""
    header = name if name.startswith(TUNING_HEADER_PREFIX) else sheet.plan.fields.get(name)
    if header is None:
        return [default] * len(sheet.table.lines)
    texts = sheet.table.get_names(header)
    values = {"": default}
    for text in (distinct := sheet.table.get_distinct_names(header)) - {""}:
        try:
            if (value := parse(text)) is not None:
                values[text] = value
        except ValueError, OverflowError:
            continue
    if not values.keys() >= distinct:
        for line, text in zip(sheet.table.lines, texts, strict=True):
            if text not in values:
                sheet.problems.add(f"must be {requirement}, not {quote_value(text)}", line, header)
    return [values.get(text, default) for text in texts]


def read_flags(sheet: ScoreSheet, name: str, default: bool) -> list[bool]:
    return _parse_column(sheet, name, parse_boolean, default, "yes or no")


def read_orders(sheet: ScoreSheet) -> list[str]:
    return _parse_column(sheet, "order", lambda text: {"ab": "ab", "ba": "ba"}.get(text.lower()), "", "ab or ba")


def read_tuning_statuses(sheet: ScoreSheet, score_header: str) -> list[str]:
    def parse_flags(text: str) -> str | None:
        return text if set(text.split()) <= set(TUNING_FLAGS) else None

    header = TUNING_HEADER_PREFIX + score_header
    name = header if header in sheet.table.columns else "tuning_status"
    return _parse_column(sheet, name, parse_flags, "", f"any of {', '.join(TUNING_FLAGS)}")


def read_sample_numbers(sheet: ScoreSheet) -> list[int]:
    def parse_sample_number(text: str) -> int | None:
        number = parse_number(text)
        return int(number) if number is not None and number.is_integer() and 0 <= number <= MAX_SAMPLE else None

    return _parse_column(sheet, "sample", parse_sample_number, 0, f"a whole number from 0 to {MAX_SAMPLE:,}")


def read_timestamps(sheet: ScoreSheet) -> list[datetime | None]:
    def parse_timestamp(text: str) -> datetime:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)

    return _parse_column(sheet, "labelled_at", parse_timestamp, None, "a time such as 2026-03-31T09:30:00Z")


@cache
def _get_inclusions_adapter() -> TypeAdapter[list[DrawInclusion]]:
    return TypeAdapter(list[DrawInclusion])


def read_inclusions(sheet: ScoreSheet) -> dict[str, list[DrawInclusion]]:
    """Parse an export's `draws` column, which records how each labelled output was sampled."""
    if "draws" not in sheet.plan.fields:
        return {}
    requirement = "a list of draws as an export writes it"
    lists: list[list[DrawInclusion]] = _parse_column(
        sheet, "draws", _get_inclusions_adapter().validate_json, [], requirement
    )
    return {
        output_id: row_inclusions
        for output_id, row_inclusions in zip(sheet.output_ids, lists, strict=True)
        if row_inclusions
    }
