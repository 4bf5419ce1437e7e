"""Import a file atomically and idempotently."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Model, QuerySet
from django.urls import reverse

from cases.datasets.selectors import set_privacy
from cases.datasets.services import edit_dataset
from cases.datasets.versions import compute_case_digest, get_latest_version, load_version_entries
from cases.models import ImportBatch, Privacy, Run
from cases.parsers.cases import parse_cases
from cases.runs.storage import RunDetails, publish_run, stage_run
from evalcore.errors import ConflictError, ForbiddenError
from evalcore.formats.score_sheets import LabelRow, ParsedScores
from evalcore.formats.score_sheets.rows import build_declared_draw, reconstruct_draws
from evalcore.schema import compute_digest
from evalcore.tabular.problems import format_tally
from evalcore.tabular.table import Table
from evalweb.deletion import purge_rows
from ingestion.exports.archive import read_archive_header
from ingestion.imports.rubric_resolution import move_scores
from ingestion.imports.schemas import FileImport, ImportResult
from ingestion.imports.validation import ParsedImport, ValidatedImport, parse_import, validate_import
from judging.imports import (
    JudgmentImportPlan,
    discard_unpublished_judgments,
    plan_judgment_import,
    publish_judgments,
    store_judgments,
)
from judging.models import JudgeVersion
from labeling.imports import check_raters, filter_changed_labels, store_draw, store_labels, store_rulings
from projects.access import Access, Permission
from projects.audit import record_audit_event
from projects.models import Project
from rubrics.models import Criterion, Rubric, RubricVersion
from rubrics.services import get_or_create_rubric_version, set_current_version
lazy from calibration.evidence.array_cache import warm_run_cache  # loads NumPy

# Above this size, building the array cache on demand would delay the first page view.
_MIN_ROW_COUNT_TO_CACHE = 20_000
_CONCURRENT_IMPORT_MESSAGE = (
    "Another import of these scores ran at the same time. Import the file again to add what is missing."
)


@dataclass(slots=True)
class _ImportChanges:
    labels: list[LabelRow] = field(default_factory=list)
    rulings: list[LabelRow] = field(default_factory=list)
    judgments: JudgmentImportPlan = field(default_factory=JudgmentImportPlan)
    widened: list[Criterion] = field(default_factory=list)


def import_file(access: Access, file_import: FileImport) -> ImportResult:
    return import_parsed_file(access, parse_import(access.project, file_import))


def import_parsed_file(access: Access, parsed: ParsedImport) -> ImportResult:
    file_import, run = parsed.request, parsed.run
    if file_import.kind == "cases":
        return _import_cases(access, file_import, parsed.contents.get_table("cases"))
    validated = validate_import(access.project, parsed)
    scores = validated.scores
    _require_permission(access, scores)
    existing_batch_ids = set(access.project.batches.values_list("pk", flat=True))
    changes = _compute_changes(access.project, parsed, scores, validated.widened) if scores else _ImportChanges()
    result = _build_result(parsed, validated, changes)
    # If the run exists, staging stores nothing and only rejects conflicting content.
    if validated.matched and (run or not file_import.dry_run):
        run = _stage_imported_run(access, parsed, validated)
    if file_import.dry_run:
        return result
    assert run
    if scores:
        with rollback_on_error(access.project):
            _store_scores(run, parsed, scores, changes, existing_batch_ids)
    elif not run.published:
        run = publish_run(run)[0]
    result.stored, result.url = True, reverse("run", args=[access.project.slug, run.pk])
    record_audit_event(access, f"{file_import.kind}.imported".replace("all.", "run."), run.name)
    if scores and run.item_count + result.judgments >= _MIN_ROW_COUNT_TO_CACHE:
        warm_run_cache(run)
    return result


def _stage_imported_run(access: Access, parsed: ParsedImport, validated: ValidatedImport) -> Run:
    assert validated.matched
    archive = read_archive_header(parsed.contents)
    details = archive.model_dump(include=set(RunDetails.model_fields)) if archive else {}
    run = stage_run(
        access, RunDetails(**details | {"name": parsed.request.run or ""}), validated.matched, validated.dataset
    )
    dataset = run.dataset_version.dataset
    if archive and archive.restricted and not run.published and dataset.privacy != Privacy.RESTRICTED:
        access.require_permission(Permission.EDIT)
        set_privacy(access, dataset, Privacy.RESTRICTED)
    return run


def _require_permission(access: Access, scores: ParsedScores | None) -> None:
    """Require the EDIT permission for labels, rulings or a new rubric. The CI role may import judgments."""
    if scores is None or access.has_permission(Permission.EDIT):
        return
    is_known = access.project.rubrics.filter(versions__digest=scores.rubric.digest).exists()
    if scores.labels or scores.rulings or not is_known:
        restricted_content = "labels" if is_known else "labels or a new rubric"
        raise ForbiddenError(f"Importing {restricted_content} requires the editor role, and yours is {access.role}.")


def _compute_changes(
    project: Project, parsed: ParsedImport, scores: ParsedScores, widened: list[Criterion]
) -> _ImportChanges:
    items, rubric = parsed.items, scores.rubric
    labels = filter_changed_labels(project, items, rubric, scores.labels)
    check_raters(project, parsed.run, labels, parsed.request.file.name)
    return _ImportChanges(
        labels,
        filter_changed_labels(project, items, rubric, scores.rulings, are_rulings=True),
        plan_judgment_import(project, items, rubric, scores.judgments, parsed.request.file.name, widened),
        widened,
    )


def _build_result(parsed: ParsedImport, validated: ValidatedImport, changes: _ImportChanges) -> ImportResult:
    result = ImportResult(
        labels=len(changes.labels),
        rulings=len(changes.rulings),
        judgments=len(changes.judgments.added) + len(changes.judgments.replacements),
        judge_errors=sum(map(bool, changes.judgments.added.error)),
        notices=validated.notices,
    )
    if scores := validated.scores:
        result.unchanged = scores.count - result.labels - result.rulings - result.judgments
        result.rubric, result.inferred = scores.rubric, scores.inferred
    if scores and parsed.request.dry_run:
        sources = {"People": (row.rater for row in scores.labels), "Judges": scores.judgments.judge}
        result.notices += [
            f"{source_kind}: {tally_text}."
            for source_kind, names in sources.items()
            if (tally_text := format_tally(Counter(names)))
        ]
    if parsed.request.sample:
        result.notices.append("The labelled outputs are declared a random sample, so they correct the scores.")
    if validated.matched and parsed.run:
        result.unchanged += len(validated.matched.items)
    elif validated.matched:
        result.outputs = len(validated.matched.items)
    return result


def _compute_digest(run: Run, file_import: FileImport, scores: ParsedScores) -> str:
    """Return a digest that is equal for imports that would store the same rows."""
    content = sha256(data).hexdigest() if isinstance(data := file_import.file.data, bytes) else data
    return compute_digest(
        [run.pk, file_import.kind, file_import.sample, file_import.layout.model_dump(), scores.rubric.digest, content]
    )


def _store_scores(
    run: Run, parsed: ParsedImport, scores: ParsedScores, changes: _ImportChanges, existing_batch_ids: set[int]
) -> None:
    """Insert rows under an unpublished batch in short transactions, which do not block labelling.

    One final transaction publishes the batch, with any new run or rubric.
    """
    project, digest = run.project, _compute_digest(run, parsed.request, scores)
    batch = ImportBatch.with_hidden.create(project=project, digest=digest)
    hidden = ImportBatch.with_hidden.filter(pk=batch.pk, published=False)
    try:
        version, is_new = get_or_create_rubric_version(project, scores.rubric)
        _fill_batch(batch, run, version, parsed, scores, changes)
        with transaction.atomic():
            project.lock()
            duplicate_ids = set(project.batches.filter(digest=digest).values_list("pk", flat=True)) - existing_batch_ids
            if not duplicate_ids and not hidden.update(published=True):
                raise ConflictError(_CONCURRENT_IMPORT_MESSAGE)
            if not run.published and not publish_run(run)[1]:
                raise ConflictError(_CONCURRENT_IMPORT_MESSAGE)
            set_current_version(version, is_new)
            move_scores(changes.widened, version)
            publish_judgments(run, version, changes.judgments)
    except IntegrityError:
        raise ConflictError(_CONCURRENT_IMPORT_MESSAGE) from None
    finally:
        purge_rows(hidden)


def _fill_batch(
    batch: ImportBatch,
    run: Run,
    version: RubricVersion,
    parsed: ParsedImport,
    scores: ParsedScores,
    changes: _ImportChanges,
) -> None:
    items = parsed.items or dict(run.items.values_list("key", "pk").iterator(5000))
    store_labels(batch, items, version, changes.labels)
    store_rulings(batch, items, version, changes.rulings)
    discard_unpublished_judgments(run, changes.judgments.added)
    store_judgments(batch, items, version, changes.judgments)
    declared = [build_declared_draw([*scores.labels, *scores.rulings], len(items))] if parsed.request.sample else []
    for draw in reconstruct_draws(scores.inclusions) + declared:
        store_draw(batch, run, items, version, draw)


def _import_cases(access: Access, file_import: FileImport, table: Table) -> ImportResult:
    access.require_permission(Permission.EDIT)
    cases = parse_cases(table, file_import.layout)
    result = ImportResult(notices=table.notices)
    dataset = access.project.datasets.filter(name=file_import.dataset).first()
    latest = dataset and get_latest_version(dataset)
    stored_digests = {entry.digest for entry in load_version_entries(latest).values()} if latest else set()
    changed = [case for case in cases if compute_case_digest(case) not in stored_digests]
    result.cases, result.unchanged = len(changed), len(cases) - len(changed)
    if not file_import.dry_run:
        dataset = dataset or access.project.datasets.get_or_create(name=file_import.dataset)[0]
        edit_dataset(access, dataset, changed, note="Imported")
        result.stored, result.url = True, reverse("dataset", args=[access.project.slug, dataset.pk])
    return result


@contextmanager
def rollback_on_error(project: Project) -> Iterator[None]:
    """On an exception, delete the unreferenced rubrics, raters and judges that the block added."""
    existing_ids = [set(rows.values_list("pk", flat=True)) for rows in _get_referenced_querysets(project)]
    try:
        yield
    except BaseException:
        with transaction.atomic():
            for rows, ids in zip(_get_referenced_querysets(project), existing_ids, strict=True):
                for row in rows:
                    if row.pk not in ids and not _is_used(row):
                        row.delete()
        raise


def _get_referenced_querysets(project: Project) -> list[QuerySet[Any]]:
    """Return the querysets in deletion order: each precedes those that it references."""
    return [
        JudgeVersion.objects.filter(judge__project=project, imported=True),
        project.judges.all(),
        project.raters.filter(user=None),
        RubricVersion.objects.filter(rubric__project=project),
        Rubric.with_hidden.filter(project=project),
        project.criteria.all(),
    ]


def _is_used(row: Model) -> bool:
    relations: list[Any] = [
        field for field in row._meta.get_fields(include_hidden=True) if field.one_to_many or field.one_to_one
    ]
    # A rubric version's own membership rows do not count as a use.
    keys = [
        relation.field for relation in relations if relation.auto_created and relation.field.name != "rubricversion"
    ]
    return any(key.model._base_manager.filter(**{key.name: row}).exists() for key in keys)
