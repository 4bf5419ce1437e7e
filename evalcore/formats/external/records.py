"""Types and table builders shared by the converters of other tools' files."""

from collections import Counter
from typing import Any, NamedTuple

from pydantic import ConfigDict

from evalcore.schema import InputSchema
from evalcore.tabular.headers import split_header_words
from evalcore.tabular.table import Table

MAX_NAMED_QUESTIONS = 20


class ExternalRecord(InputSchema):
    """The part of another tool's record that evalsite reads."""

    model_config = ConfigDict(extra="ignore")


class ExternalVerdict(NamedTuple):
    """The pass or fail result of one model-graded assertion on one output."""

    output_id: str
    question: str
    metric: str
    judge: str
    passed: bool
    reason: str
    error: str


def build_derived_table(origin: Table, records: list[dict[str, Any]]) -> Table:
    """Build a table from `records` that were nested in `origin`, and so have no line numbers."""
    return Table.from_records(origin.name, ((0, record) for record in records))


def build_verdict_table(origin: Table, verdicts: list[ExternalVerdict]) -> Table:
    """Build a judgment table. A criterion's id is the metric name, or else the first words of its question."""
    unnamed = list(dict.fromkeys(verdict.question for verdict in verdicts if not verdict.metric))
    names = _derive_criterion_ids(unnamed) if len(unnamed) <= MAX_NAMED_QUESTIONS else {}
    is_single = len(unnamed) == 1 and not any(verdict.metric for verdict in verdicts)
    unnamed_counts: Counter[str] = Counter()
    sample_counts: Counter[tuple[str, str]] = Counter()
    records = []
    questions: dict[str, str] = {}
    for verdict in verdicts:
        unnamed_counts[verdict.output_id] += not verdict.metric
        name = verdict.metric or names.get(verdict.question, f"assertion-{unnamed_counts[verdict.output_id]}")
        if names or verdict.metric:
            questions.setdefault("" if is_single else name, verdict.question)
        record = {
            "output_id": verdict.output_id,
            "judge": verdict.judge,
            "score": "" if verdict.error else "pass" if verdict.passed else "fail",
            "sample": sample_counts[verdict.output_id, name],
            "reason": "" if verdict.error else verdict.reason,
            "error": verdict.error,
        }
        sample_counts[verdict.output_id, name] += 1
        records.append(record if is_single else record | {"criterion": name})
    table = build_derived_table(origin, records)
    table.questions = questions
    return table


def _derive_criterion_ids(questions: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for number, question in enumerate(questions, 1):
        name = "-".join(split_header_words(question)[:6])[:80] or "assertion"
        names[question] = f"{name}-{number}" if name in names.values() else name
    return names
