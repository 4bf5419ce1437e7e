"""Import judgments from an external judge. A stored score is never replaced; a stored error may be."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

from cases.models import ImportBatch, Run
from evalcore.formats.score_sheets.rows import TUNED, JudgmentRow, JudgmentRows
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.problems import ProblemCollector, quote_value
from evalweb.bulk import insert_rows
from evalweb.deletion import purge_rows
from judging.models import JudgeVersion, Judgment
from judging.storage import bump_judgment_revisions
from judging.versions import extend_imported_judge, promote_imported_version, store_imported_judge
from projects.models import Project
from rubrics.models import Criterion, RubricVersion

_CONTENT_FIELDS = ("state", "score", "sample", "order", "reason", "error")


@dataclass(slots=True)
class JudgmentImportPlan:
    added: JudgmentRows = field(default_factory=JudgmentRows)
    # Scores for judgments that are stored as errors, by the id of the stored row.
    replacements: dict[int, JudgmentRow] = field(default_factory=dict)
    # The criteria of `added` and `replacements`, by judge version id. Set by `store_judgments`.
    changed_criterion_ids: dict[int, set[int]] = field(default_factory=dict)
    # The stored versions that the rows join, by judge name and `simulated`.
    version_ids: dict[tuple[str, bool], int] = field(default_factory=dict)
    # `JudgmentRows.group_tuning_flags` of the whole file, including the rows that are already stored.
    tuning_flags: dict[tuple[str, bool, str], dict[str, list[str]]] = field(default_factory=dict)
    # `tuning_flags` as item ids, by judge version id and criterion key. Set by `store_judgments`.
    flagged_ids: dict[int, dict[str, dict[str, list[int]]]] = field(default_factory=dict)


def plan_judgment_import(
    project: Project,
    item_ids_by_key: Mapping[str, int],
    rubric: RubricSpec,
    rows: JudgmentRows,
    file: str,
    widened: Iterable[Criterion] = (),
) -> JudgmentImportPlan:
    """`widened` are the stored criteria whose scores this import moves to a wider scale of `rubric`."""
    versions = _find_imported_versions(project, rubric, rows, widened)
    version_ids = {key: version.pk for key, version in versions.items()}
    if not (stored := _load_stored_judgments(item_ids_by_key, versions.values())):
        return JudgmentImportPlan(rows, version_ids=version_ids, tuning_flags=rows.group_tuning_flags())
    added, replacements, problems = [], {}, ProblemCollector(file)
    for index, row in enumerate(rows):
        item_id = item_ids_by_key.get(row.output_id)
        key = item_id, row.criterion, row.judge, row.simulated, row.sample, row.order
        if (existing := stored.get(key)) is None:
            added.append(index)
        elif existing[3] and not row.error:
            replacements[existing[0]] = row
        elif not row.error and existing[1:3] != (row.state, row.score):
            conflict = f"{quote_value(row.judge)} already has another score for {quote_value(row.output_id)}"
            advice = "import these scores under a new judge name (--judge-name NAME)"
            problems.add(f"{conflict}; {advice}", row.line, "score")
    problems.raise_if_any()
    return JudgmentImportPlan(
        rows.select_rows(added), replacements, version_ids=version_ids, tuning_flags=rows.group_tuning_flags()
    )


def _find_imported_versions(
    project: Project, rubric: RubricSpec, rows: JudgmentRows, widened: Iterable[Criterion]
) -> dict[tuple[str, bool], JudgeVersion]:
    """Return, for each judge in `rows`, the stored imported version that its scores join.

    Its rubric either has every criterion that the judge scored, or is a subset of `rubric`. The rubric's name
    does not matter, so a judge's scores pool across files. Its description does, because a judge reads it.
    """
    digests = {criterion.id: criterion.digest for criterion in rubric.criteria}
    included = {*digests.values(), *(criterion.digest for criterion in widened)}
    scored = defaultdict(set)
    for name, simulated, criterion in set(zip(rows.judge, rows.simulated, rows.criterion, strict=True)):
        scored[name, simulated].add(digests[criterion])
    candidates = JudgeVersion.objects.filter(judge__project=project, imported=True)
    versions = {}
    for version in candidates.select_related("judge", "rubric_version").order_by("pk"):
        if (key := (version.judge.name, version.simulated)) not in scored:
            continue
        members = {criterion.digest for criterion in version.rubric_version.criteria}
        is_nested = scored[key] <= members or members <= included
        is_compatible = is_nested and version.rubric_version.spec.description == rubric.description
        if version.rubric_version.digest == rubric.digest or (is_compatible and key not in versions):
            versions[key] = version
    return versions


def _load_stored_judgments(
    item_ids_by_key: Mapping[str, int], versions: Iterable[JudgeVersion]
) -> dict[tuple[Any, ...], tuple[Any, ...]]:
    """Return (id, state, score, error) for each stored judgment of `versions` on the items."""
    stored = {}
    for version in versions if item_ids_by_key else ():
        keys = {criterion.pk: criterion.key for criterion in version.rubric_version.criteria}
        rows = version.judgments.filter(
            item__gte=min(item_ids_by_key.values()), item__lte=max(item_ids_by_key.values())
        )
        fields = ("item", "criterion", "sample", "order", "pk", "state", "score", "error")
        for row in rows.values_list(*fields).iterator(5000):
            stored[row[0], keys[row[1]], version.judge.name, version.simulated, *row[2:4]] = row[4:]
    return stored


def discard_unpublished_judgments(run: Run, rows: JudgmentRows) -> None:
    """Delete interrupted imports whose hidden judgments would conflict with `rows`."""
    names = set(rows.judge)
    for batch in ImportBatch.with_hidden.filter(project=run.project, published=False) if rows else ():
        unpublished = Judgment._base_manager.filter(batch=batch, item__run=run)
        if not names.isdisjoint(unpublished.values_list("version__judge__name", flat=True).distinct()):
            purge_rows(ImportBatch.with_hidden.filter(pk=batch.pk, published=False))


def store_judgments(
    batch: ImportBatch, item_ids_by_key: Mapping[str, int], version: RubricVersion, plan: JudgmentImportPlan
) -> None:
    """Insert `plan.added`. The rows stay hidden until `batch` is published."""
    criteria = {criterion.key: criterion.pk for criterion in version.criteria}
    rows = plan.added
    replacements = ((row.judge, row.simulated, row.criterion) for row in plan.replacements.values())
    keys = dict.fromkeys(
        chain(zip(rows.judge, rows.simulated, rows.criterion, strict=True), replacements, plan.tuning_flags)
    )
    judges = {
        (name, simulated): plan.version_ids.get((name, simulated))
        or store_imported_judge(batch.project, name, version, simulated).pk
        for name, simulated in dict.fromkeys(key[:2] for key in keys)
    }
    for name, simulated, criterion in keys:
        plan.changed_criterion_ids.setdefault(judges[name, simulated], set()).add(criteria[criterion])
    for (name, simulated, criterion), flags in plan.tuning_flags.items():
        plan.flagged_ids.setdefault(judges[name, simulated], {})[criterion] = {
            flag: [item_ids_by_key[output_id] for output_id in output_ids] for flag, output_ids in flags.items()
        }
    columns = zip(
        repeat(batch.pk),
        map(judges.__getitem__, zip(rows.judge, rows.simulated, strict=True)),
        map(item_ids_by_key.__getitem__, rows.output_id),
        map(criteria.__getitem__, rows.criterion),
        *(getattr(rows, name) for name in _CONTENT_FIELDS),
    )
    insert_rows(Judgment, ["batch_id", "version_id", "item_id", "criterion_id", *_CONTENT_FIELDS], columns)


def publish_judgments(run: Run, rubric_version: RubricVersion, plan: JudgmentImportPlan) -> None:
    """Call this in the transaction that publishes their batch."""
    rows = [
        Judgment(pk=pk, state=row.state, score=row.score, reason=row.reason, error="")
        for pk, row in plan.replacements.items()
    ]
    Judgment.objects.bulk_update(rows, ["state", "score", "reason", "error"], batch_size=200)
    for version_id, criterion_ids in plan.changed_criterion_ids.items():
        bump_judgment_revisions(run.pk, version_id, criterion_ids)
        version = JudgeVersion.objects.get(pk=version_id)
        if not criterion_ids <= {criterion.pk for criterion in version.rubric_version.criteria}:
            extend_imported_judge(version, rubric_version)
        if flagged_ids := plan.flagged_ids.get(version_id):
            _add_tuning_flags(version, flagged_ids)
        promote_imported_version(version)


def _add_tuning_flags(version: JudgeVersion, flagged_ids: dict[str, dict[str, list[int]]]) -> None:
    """Flags only accumulate, so a later file without them cannot make the version untuned."""
    for criterion, flags in flagged_ids.items():
        stored = version.imported_tuning.setdefault(criterion, {})
        for flag, item_ids in flags.items():
            # `TUNED` applies to the whole criterion, so its ids are not stored.
            stored[flag] = [] if flag == TUNED else sorted({*stored.get(flag, ()), *item_ids})
        version.tuned |= TUNED in flags
    version.save(update_fields=["imported_tuning", "tuned"])
