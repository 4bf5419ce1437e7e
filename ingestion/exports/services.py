"""Stream a run's data as a file."""

from collections.abc import Iterable

from django.db.models import Q
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from pydantic import Field

from calibration.agreement.audit_split import record_export_reveal
from cases.exposures import record_run_exposure
from cases.holdout import build_viewable_filter, open_holdout
from evalcore.errors import NotFoundError
from evalcore.schema import InputSchema
from evalcore.tabular.writers import write_csv, write_jsonl
from ingestion.exports.archive import write_archive
from ingestion.exports.output_rows import ScoreColumns, get_output_columns, iter_output_rows
from ingestion.exports.scope import ExportScope
from ingestion.exports.score_rows import JUDGMENT_HEADERS, LABEL_HEADERS, iter_judgment_rows, iter_label_rows
from labeling.adjudication.rater_labels import record_labels_export
from projects.access import Access
from projects.audit import record_audit_event

WITHHELD_HEADER = "Evalsite-Withheld"
SPENT_LABELS_HEADER = "Evalsite-Spent-Labels"
_WRITERS = {"csv": write_csv, "jsonl": write_jsonl}
_CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl", "json": "application/json"}
_FILES = {(what, suffix) for what in ("outputs", "labels", "judgments", "scores") for suffix in _WRITERS}


class ExportQuery(InputSchema):
    history: bool = Field(default=False, description="Include labels that their rater later changed.")
    holdout: bool = Field(default=False, description="Open the holdout, which is logged, and include its cases.")


def export_file(access: Access, run_id: int, resource: str, suffix: str, query: ExportQuery) -> StreamingHttpResponse:
    run = get_object_or_404(access.project.runs.select_related("dataset_version__dataset"), pk=run_id)
    if (resource, suffix) not in _FILES | {("rubric", "json"), ("all", "jsonl")}:
        raise NotFoundError(
            "Export outputs, labels, judgments or scores as .csv or .jsonl, or rubric.json or all.jsonl."
        )
    has_holdout = run.dataset_version.holdout_size > 0
    if query.holdout and has_holdout:
        open_holdout(access, run.dataset_version.dataset)
    export = ExportScope(run, build_viewable_filter(access) if has_holdout else Q())
    content = _write_content(export, resource, suffix, query.history)
    if resource in ("judgments", "scores", "all") and export.versions:
        record_run_exposure(access, run)
    if resource in ("labels", "scores", "all"):
        record_labels_export(access, run.items.filter(export.visible))
    spent_count = record_export_reveal(access, run, resource)
    record_audit_event(access, f"{resource}.exported", run.name)
    name = f"{slugify(run.name, allow_unicode=True) or 'run'}-{resource}.{suffix}"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    if spent_count:
        headers[SPENT_LABELS_HEADER] = str(spent_count)
    if has_holdout and resource != "rubric" and (withheld := run.item_count - len(export.items)):
        headers[WITHHELD_HEADER] = str(withheld)
    return StreamingHttpResponse(content, content_type=_CONTENT_TYPES[suffix], headers=headers)


def _write_content(export: ExportScope, resource: str, suffix: str, history: bool) -> Iterable[bytes]:
    if resource == "all":
        return write_archive(export)
    if resource == "rubric":
        if not export.criteria:
            raise NotFoundError("The run has no labels or judgments yet, so it has no rubric.")
        return [export.build_rubric().model_dump_json(indent=2).encode() + b"\n"]
    write = _WRITERS[suffix]
    if resource == "labels":
        return write(LABEL_HEADERS, iter_label_rows(export, history))
    if resource == "judgments":
        return write(JUDGMENT_HEADERS, iter_judgment_rows(export))
    columns = get_output_columns(export)
    scores = ScoreColumns(export) if resource == "scores" else None
    return write([*columns, *(scores.headers if scores else ())], iter_output_rows(export, columns, scores))
