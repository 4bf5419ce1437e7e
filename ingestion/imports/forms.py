"""The upload form. Each change resubmits it with the file, so the server stores no draft."""

from pathlib import PurePath
from typing import Any

from django.http import HttpRequest, QueryDict

from evalcore.errors import InputError
from evalcore.tabular.layout import IGNORE, SCORE_SIDES
from evalcore.tabular.limits import MAX_FILE_BYTES, check_storable, enforce_limit
from evalcore.tabular.source import InputSource
from ingestion.imports.schemas import FileImport

# The form value for a dataset made from the file. No stored name is only whitespace.
NEW_DATASET = " "
KINDS = {
    "all": "Outputs, with any scores beside them",
    "labels": "People's labels, for a run that is here",
    "judgments": "A judge's scores (judgments), for a run that is here",
    "rulings": "The team's final answers (rulings), for a run that is here",
    "cases": "Cases with their checks, for a dataset",
}
ROLES = {
    "Scores": {"human": "A person's scores", "model": "A judge's scores", "final": "The team's rulings"},
    "The output": {
        "output_id": "Output id",
        "case_id": "Case id",
        "id": "Id",
        "input": "Input",
        "brief": "Brief",
        "output": "Output",
        "title": "Title",
        "body": "Body",
        "output_a": "Output A of a pair",
        "output_b": "Output B of a pair",
        "reference": "Reference answer",
        "system": "System or model",
        "system_a": "System A",
        "system_b": "System B",
        "category": "Category",
        "split": "Dev or holdout",
        "constraints": "Constraints",
        "assertions": "Assertions",
        "error": "Error",
    },
    "About each score": {
        "criterion": "Criterion",
        "rater": "Name of the rater",
        "judge": "Name of the judge",
        "note": "Note",
        "reason": "Judge's reason",
        "blind": "Given blind",
        "sample": "Repeat number",
        "order": "Order shown",
        "state": "Kind of error",
        "ruling": "Is a final answer",
        "simulated": "Is simulated",
        "labelled_at": "Time labelled",
        "tuning_status": "Whether labels tuned the judge",
        "draws": "How it was sampled",
    },
    "Other": {IGNORE: "Not used"},
}


def parse_upload_form(request: HttpRequest) -> FileImport:
    fields = request.POST
    check_storable(dict(fields.lists()))
    if (file := request.FILES.get("file")) is None:
        raise InputError("Choose a file.")
    enforce_limit(MAX_FILE_BYTES, file.size or 0, "bytes", file.name)
    kind = fields.get("kind", "all")
    name = fields.get("name", "").strip() or PurePath(file.name or "upload").stem[:200]
    run = name if kind == "all" else fields.get("run")
    dataset = {"all": fields.get("dataset"), "cases": name}.get(kind)
    if kind == "all" and dataset == NEW_DATASET:
        dataset = name
    # Corrections apply only to the file that they were made for.
    is_same_file = fields.get("corrected") == f"{kind}:{file.name}"
    rubric_file = request.FILES.get("rubric_file") if kind != "cases" else None
    if rubric_file:
        enforce_limit(MAX_FILE_BYTES, rubric_file.size or 0, "bytes", rubric_file.name)
    encoding = fields.get("encoding", "").strip() if is_same_file else None
    return FileImport.parse(
        {
            "kind": kind,
            "file": InputSource(file.name or "upload", file.read()).convert_to_utf8(encoding),
            "rubric": InputSource(rubric_file.name or "rubric", rubric_file.read()) if rubric_file else None,
            "rubric_name": fields.get("rubric") or None,
            "sample": fields.get("sample") if is_same_file else None,
            "layout": _parse_layout(fields) if is_same_file else {},
            "dry_run": "store" not in fields,
            "run": run if run and kind != "cases" else None,
            "dataset": dataset or None,
        }
    )


def _parse_layout(fields: QueryDict) -> dict[str, Any]:
    if fields.get("sheet") != fields.get("shown_sheet"):
        return {"sheet": fields.get("sheet")}
    values = zip(*map(fields.getlist, ("value", "level_guess", "level")), strict=False)
    levels = {value: level for value, guess, level in values if level and level != guess}
    if not_applicable := fields.get("not_applicable", "").strip():
        levels[not_applicable] = "n/a"
    sheet, scale = fields.get("sheet") or None, fields.get("scale", "").strip() or None
    return {"columns": _parse_columns(fields), "levels": levels, "sheet": sheet, "scale": scale}


def _parse_columns(fields: QueryDict) -> dict[str, str]:
    """Return the changed column meanings. Any change also pins the score and id columns, which could shift."""
    changed, scores, id_parts = {}, {}, {}
    names = ("header", "guess", "role", "criterion", "source")
    for header, guess, role, criterion, source in zip(*map(fields.getlist, names), strict=False):
        meaning = f"{role}:{criterion}:{source}"
        if role in SCORE_SIDES:
            scores[header] = meaning
        elif role == "output_id":
            id_parts[header] = role
        if meaning != guess:
            changed[header] = scores.get(header, role)
    return id_parts | scores | changed if changed else {}
