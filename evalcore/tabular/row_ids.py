"""Derive output and case ids. All readers share this, so that a sheet's outputs and scores get the same ids."""

from collections import Counter
from collections.abc import Mapping

from evalcore.schema import compute_digest
from evalcore.tabular.problems import ProblemCollector
from evalcore.tabular.table import Table

TEXT_FIELDS = ("output", "title", "body", "output_a", "output_b")


def is_long_format(fields: Mapping[str, str]) -> bool:
    """Return whether an output may have several rows, one for each rater, judge or criterion."""
    return any(field in fields for field in ("rater", "judge", "criterion"))


def get_id_header(fields: Mapping[str, str]) -> str | None:
    """Return the header to cite in a message about an output id."""
    return fields.get("output_id") or fields.get("id") or fields.get("case_id")


def derive_row_ids(table: Table, fields: Mapping[str, str], problems: ProblemCollector) -> tuple[list[str], list[str]]:
    """Return the output id and the case id of each row, with "" where the row has none.

    A generated id is a hash of the row's text and not its index, so sorting a sheet does not change it.
    """
    output_ids, case_ids, generic_ids = (
        table.get_keys(fields.get(field), problems) for field in ("output_id", "case_id", "id")
    )
    has_text = any(field in fields for field in TEXT_FIELDS)
    if "output_id" in fields or ("case_id" in fields and "id" in fields):
        output_ids, case_ids = (
            (output_ids if "output_id" in fields else generic_ids),
            (case_ids if "case_id" in fields else generic_ids),
        )
        output_ids = _fill_blank_ids(output_ids, case_ids)
    elif "case_id" in fields or "id" in fields:
        case_ids = case_ids if "case_id" in fields else generic_ids
        output_ids = _append_system_to_ids(table, fields, case_ids)
        if "id" in fields and has_text and _is_case_id(table, fields, output_ids):
            table.notices.append(f"The column {fields['id']!r} repeats, so it was read as the case's id.")
            output_ids = _derive_ids_from_text(table, fields, [f"{case}-" for case in case_ids])
    elif has_text:
        output_ids = _derive_ids_from_text(table, fields, [""] * len(case_ids))
    if "case_id" not in fields and "input" in fields and not any(case_ids):
        # Answers to one question are not independent, so they must share a case.
        case_ids = [f"q-{compute_digest(text)[:10]}" if text else "" for text in table.get_names(fields["input"])]
    return output_ids, _fill_blank_ids(case_ids, output_ids)


def _fill_blank_ids(ids: list[str], fallback_ids: list[str]) -> list[str]:
    if not any(ids):
        return fallback_ids
    return ids if all(ids) else [row_id or fallback_id for row_id, fallback_id in zip(ids, fallback_ids, strict=True)]


def _append_system_to_ids(table: Table, fields: Mapping[str, str], case_ids: list[str]) -> list[str]:
    if "system" not in fields:
        return case_ids
    pairs = list(zip(case_ids, table.get_names(fields["system"]), strict=True))
    if len(set(pairs)) == len(set(case_ids)):
        return case_ids
    table.notices.append("Several systems answer one case, so each output's id is CASE:SYSTEM.")
    return [case and f"{case}:{system}" for case, system in pairs]


def _zip_content_columns(table: Table, fields: Mapping[str, str]) -> list[tuple[str, ...]]:
    headers = [fields[field] for field in (*TEXT_FIELDS, "input", "system") if field in fields]
    return list(zip(*map(table.get_names, headers), strict=True))


def _is_case_id(table: Table, fields: Mapping[str, str], ids: list[str]) -> bool:
    """Return whether each repeated id in `ids` has one input and different outputs."""
    if "input" not in fields or not all(ids) or len(set(ids)) == len(ids):
        return False
    inputs = set(zip(ids, table.get_names(fields["input"]), strict=True))
    return len(inputs) == len(set(ids)) < len(set(zip(ids, _zip_content_columns(table, fields), strict=True)))


def _derive_ids_from_text(table: Table, fields: Mapping[str, str], prefixes: list[str]) -> list[str]:
    ids = [
        prefix + compute_digest(content)[: 8 if prefix else 12]
        for prefix, content in zip(prefixes, _zip_content_columns(table, fields), strict=True)
    ]
    if is_long_format(fields):
        return ids
    counts: Counter[str] = Counter()
    for index, key in enumerate(ids):
        counts[key] += 1
        if counts[key] > 1:
            ids[index] = f"{key}-{counts[key]}"
    return ids
