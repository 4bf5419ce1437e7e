"""Match column headers to field names, whatever their spelling."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

# If a file has several spellings of a field, the first one listed is used.
ITEM_FIELDS = {
    "output_id": "output_id item_id response_id answer_id text_id completion_id generation_id",
    "case_id": "case_id question_id prompt_id test_id input_id query_id qid case",
    "id": "id example_id sample_id trace_id row_id task_id conversation_id hit_id uid uuid idx",
    "output": "output response model_answer model_output model_response llm_output llm_response ai_response "
    "actual_output completion generation generated_text prediction answer reply summary text message",
    "title": "title headline",
    "body": "body",
    "output_a": "output_a response_a answer_a completion_a output_1 response_1 answer_1",
    "output_b": "output_b response_b answer_b completion_b output_2 response_2 answer_2",
    "system": "system system_name model model_name variant strategy",
    "system_a": "system_a model_a system_1 model_1",
    "system_b": "system_b model_b system_2 model_2",
    "input": "input question prompt query instruction user_input request",
    "brief": "brief",
    "reference": "reference reference_answer expected_output expected_answer expected gold_answer gold_answers "
    "ground_truth ideal target",
    "category": "category topic",
    "split": "split",
    "constraints": "constraints",
    "assertions": "assertions",
    "error": "error",
}
SCORE_FIELDS = {
    "criterion": "criterion criterion_id criteria metric dimension aspect attribute",
    "rater": "rater rater_id rater_name annotator annotator_id annotator_name labeler labeller labeler_id "
    "labeller_id labeled_by labelled_by rated_by annotated_by reviewed_by reviewer reviewer_id worker_id worker coder "
    "your_name completed_by assessor assessor_id graded_by scored_by",
    "judge": "judge judge_name judge_id judge_model evaluator grader evaluator_name evaluator_id grader_name grader_id",
    "score": "score rating label verdict grade judgment judgement value",
    "note": "note notes comment comments",
    "reason": "reason reasoning rationale explanation justification critique",
    "blind": "blind",
    "sample": "sample repeat",
    "order": "order",
    "state": "state",
    "ruling": "ruling",
    "simulated": "simulated",
    "tuning_status": "tuning_status",
    "draws": "draws",
    "labelled_at": "labelled_at",
}
# Exports include these for convenience. An import ignores and recomputes them.
DERIVED_COLUMNS = ("hard_checks", "failed_checks")
# Every evalsite export has all the columns of one of these sets, and other files rarely do.
_EXPORT_SIGNATURES = (
    {"output_id", "case_id", "constraints", "assertions", "split", "error"},
    {"output_id", "ruling", "simulated", "labelled_at"},
    {"output_id", "judge", "state", "simulated"},
)
HEADER_SEARCH_LINE_COUNT = 30


def split_header_words(header: str) -> list[str]:
    """Split `Annotator2_toneScore` into annotator, 2, tone and score."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    return re.findall(r"\d+|[^\W\d_]+", spaced.casefold())


def normalize_header(header: str) -> str:
    return "".join(split_header_words(header))


_KEYS_BY_FIELD = {
    field: list(map(normalize_header, names.split())) for field, names in (ITEM_FIELDS | SCORE_FIELDS).items()
}
_KNOWN_KEYS = {key for keys in _KEYS_BY_FIELD.values() for key in keys}


def match_field_headers(headers: Iterable[str], fields: Iterable[str]) -> dict[str, str]:
    """Map each of `fields` to its header, and omit those that match none of `headers`."""
    by_key = {normalize_header(header): header for header in reversed(list(headers))}
    matches = {field: next((by_key[k] for k in _KEYS_BY_FIELD[field] if k in by_key), None) for field in fields}
    return {field: header for field, header in matches.items() if header is not None}


def is_export(headers: Iterable[str]) -> bool:
    return any(signature.issubset(headers) for signature in _EXPORT_SIGNATURES)


def count_known_headers(row: Sequence[str]) -> int:
    return len({normalize_header(cell[:80]) for cell in row} & _KNOWN_KEYS)


def find_header_index(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the header in `rows`. A title or export metadata may precede it."""
    non_empty_cells = [[cell for cell in row if cell.strip()] for row in rows]
    known_counts = list(map(count_known_headers, non_empty_cells))
    if max(known_counts) >= 2:
        # A data row can contain field names too, so an early partial match is preferred to a later full one.
        return next(i for i, count in enumerate(known_counts) if count >= max(2, max(known_counts) / 2))
    widths = sorted(len(row) for row in non_empty_cells if row) or [0]
    median_width = widths[len(widths) // 2]
    wide_indexes = [
        i for i, row in enumerate(non_empty_cells) if len(row) > median_width / 2 and len(row) >= min(median_width, 2)
    ] or [0]
    return next(
        (i for i in wide_indexes[:6] if known_counts[i] and len(non_empty_cells[i]) >= median_width), wide_indexes[0]
    )


def resolve_headers(roles: Mapping[str, str], headers: Iterable[str]) -> dict[str, str]:
    """Rekey `roles` by the matching spelling in `headers`, and omit the keys that match none."""
    headers = list(headers)
    by_key = {normalize_header(header): header for header in reversed(headers)}
    header_by_name = {name: name if name in headers else by_key.get(normalize_header(name)) for name in roles}
    return {header: roles[name] for name, header in header_by_name.items() if header is not None}
