"""Label Studio's JSON and CSV exports. Both become a row for each annotation and a column for each control."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from evalcore.formats.external import TablesByPart
from evalcore.formats.external.records import ExternalRecord
from evalcore.schema import compute_digest
from evalcore.tabular.delimited import FORMULA_PREFIX
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.problems import format_tally
from evalcore.tabular.table import Table

_RATING = re.compile(r'\[\s*\{\s*"(?:rating|number)"\s*:\s*([-+.\d]+)\s*\}\s*\]')
_PAIRWISE = re.compile(r'\[\s*\{\s*"selected"\s*:\s*"(\w*)"\s*\}\s*\]')
_PAIR_SIDES = {"left": "a", "right": "b"}
_METADATA_HEADERS = ("annotation_id", "created_at", "updated_at", "lead_time")


class _LabelStudioResult(ExternalRecord):
    from_name: str = ""
    type: str = ""
    value: dict[str, Any] = {}


class _LabelStudioPrediction(ExternalRecord):
    id: str | None = None
    model_version: str | None = None
    result: list[_LabelStudioResult] = []


class _LabelStudioAnnotation(ExternalRecord):
    completed_by: dict[str, Any] | str | None = None
    was_cancelled: bool = False
    result: list[_LabelStudioResult] = []
    prediction: _LabelStudioPrediction | None = None
    parent_prediction: Any = None

    @property
    def rater(self) -> Any:
        user = self.completed_by
        return user.get("email") or user.get("id") if isinstance(user, dict) else user


class _LabelStudioTask(ExternalRecord):
    id: str | None = None
    data: dict[str, Any]
    annotations: list[_LabelStudioAnnotation] | None = None
    predictions: list[_LabelStudioPrediction | int] | None = None


def extract_parts(table: Table) -> TablesByPart:
    return _convert_csv_export(table) if "annotation_id" in table.columns else _convert_json_export(table)


def _convert_csv_export(table: Table) -> TablesByPart:
    if "created_at" in table.columns:
        # The export lists the newest annotation first, but the importer treats the last label as current.
        created = table.get_names("created_at")
        order = sorted(range(len(created)), key=created.__getitem__)
        table.lines = [table.lines[index] for index in order]
        table.columns = {header: [cells[index] for index in order] for header, cells in table.columns.items()}
    table.columns = {
        header: [_unwrap_cell(cell) for cell in cells]
        for header, cells in table.columns.items()
        if header not in _METADATA_HEADERS
    }
    return {"outputs": table, "labels": table}


def _unwrap_cell(cell: Any) -> Any:
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], dict):
        if "selected" in cell[0]:
            return _PAIR_SIDES.get(str(cell[0]["selected"]))
        return cell[0].get("rating", cell[0].get("number", cell))
    if not isinstance(cell, str):
        return cell
    if rating := _RATING.fullmatch(cell):
        return rating[1]
    if pairwise := _PAIRWISE.fullmatch(cell):
        return _PAIR_SIDES.get(pairwise[1])
    return cell[1:] if cell.startswith("'") and FORMULA_PREFIX.match(cell) else cell


def _convert_json_export(table: Table) -> TablesByPart:
    rows: dict[str, list[tuple[int, dict[str, Any]]]] = {"outputs": [], "labels": [], "judgments": []}
    skipped: dict[str, Counter[str]] = {part: Counter() for part in rows}
    tasks = [(line, _LabelStudioTask.parse(record, table.name, line)) for line, record in table.iter_records()]
    _fill_missing_ids(table.name, tasks)
    for line, task in tasks:
        item = {"id": task.id} | task.data
        rows["outputs"].append((line, item))
        for number, annotation in enumerate(task.annotations or [], 1):
            if annotation.was_cancelled:
                skipped["labels"]["skipped annotations"] += 1
                continue
            # An annotation that began as a copy of a prediction was not made blind.
            source_fields = {
                "annotator": annotation.rater or f"unnamed {number}",
                "blind": annotation.parent_prediction is None,
            }
            rows["labels"].append((line, item | source_fields | _extract_answers(annotation.result, skipped["labels"])))
        for prediction in _collect_predictions(task, skipped["judgments"]):
            source_fields = {"judge": prediction.model_version or "label-studio"}
            rows["judgments"].append(
                (line, item | source_fields | _extract_answers(prediction.result, skipped["judgments"]))
            )
    parts = {part: Table.from_records(table.name, records) for part, records in rows.items() if records}
    for part in parts.keys() - {"outputs"}:
        parts[part].score_headers = _find_score_controls(task for _, task in tasks)
    for part, counts in skipped.items():
        if counts:
            parts.get(part, parts["outputs"]).notices.append(f"Left out of the {part}: {format_tally(counts)}.")
    return parts


def _find_score_controls(tasks: Iterable[_LabelStudioTask]) -> frozenset[str]:
    """Return the names of the controls that take a choice or a number. Task data never holds a score."""
    return frozenset(
        result.from_name
        for task in tasks
        for answer in (*(task.annotations or []), *_collect_predictions(task, Counter()))
        for result in answer.result  # type: ignore[attr-defined]  # both classes have it
        if result.type != "textarea"
    )


def _fill_missing_ids(file: str, tasks: list[tuple[int, _LabelStudioTask]]) -> None:
    """Give each task without an id one derived from its `data`, unless `data` has an id field itself."""
    anonymous = [(line, task) for line, task in tasks if task.id is None]
    data = Table.from_records(file, [(line, task.data) for line, task in anonymous])
    if TableLayout().resolve_fields(data).keys() & {"id", "output_id", "case_id"}:
        return
    counts: Counter[str] = Counter()
    for _, task in anonymous:
        counts[digest := compute_digest(task.data)[:12]] += 1
        task.id = digest if counts[digest] == 1 else f"{digest}-{counts[digest]}"


def _collect_predictions(task: _LabelStudioTask, skipped: Counter[str]) -> list[_LabelStudioPrediction]:
    """Return the distinct predictions of `task`. An export may list only ids, and embed one in each annotation."""
    entries = [*(task.predictions or []), *(annotation.prediction for annotation in task.annotations or [])]
    predictions = {(p.id, p.model_version): p for p in entries if isinstance(p, _LabelStudioPrediction) and p.result}
    ids = {prediction.id for prediction in predictions.values()}
    skipped.update("predictions given only by id" for p in entries if isinstance(p, int) and str(p) not in ids)
    return list(predictions.values())


def _extract_answers(results: list[_LabelStudioResult], skipped: Counter[str]) -> dict[str, Any]:
    answers = {}
    for result in results:
        value = result.value
        if "start" in value or "x" in value:
            skipped[f"marked regions in {result.from_name}"] += 1
        elif result.type in ("rating", "number"):
            answers[result.from_name] = value.get(result.type)
        elif result.type == "choices" and isinstance(choices := value.get("choices"), list):
            answers[result.from_name] = choices[0] if len(choices) == 1 else choices or None
        elif result.type == "textarea" and isinstance(texts := value.get("text"), list):
            answers[result.from_name] = "\n".join(map(str, texts))
        elif result.type == "pairwise":
            answers[result.from_name] = _PAIR_SIDES.get(str(value.get("selected")))
        else:
            skipped[f"answers of the type {result.type}"] += 1
    return answers
