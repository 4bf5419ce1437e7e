"""Load evidence from the database: labelled items for agreement, and whole runs for estimates."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from django.db.models import F, Q, QuerySet

from calibration.drift.withdrawal import get_withdrawal_reasons
from calibration.evidence.array_cache import load_item_arrays, load_judgment_arrays
from calibration.evidence.arrays import Evidence, ItemArrays, JudgeScores, JudgmentArrays, LabelArrays, RaterIdentity
from calibration.evidence.assembly import assemble_evidence
from calibration.evidence.draws import StoredDraw, build_rounds, read_draws, read_picked_rows, select_reached_item_ids
from calibration.evidence.row_arrays import (
    build_id_range_filter,
    build_item_filter,
    build_judgment_arrays,
    find_indices,
    read_items,
    read_judgments,
)
from calibration.evidence.tuning import annotate_tuning
from cases.models import Item, Run
from evalweb.queries import iter_raw_rows
from judging.models import JudgeVersion, Judgment, JudgmentSet
from labeling.models import Label, Ruling
from projects.models import Project
from rubrics.models import Criterion

type OptionalIds = Collection[int] | None
# Keyed by (criterion id, judge version id).
type JudgmentsByKey = Mapping[tuple[int, int], JudgmentArrays]
type JudgesByCriterion = dict[int, list[JudgeScores]]

_NO_JUDGMENTS = build_judgment_arrays(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))


def load_labelled_evidence(
    project: Project,
    run_ids: OptionalIds = None,
    criterion_ids: OptionalIds = None,
    version_ids: OptionalIds = None,
    extra_items: Q | None = None,
) -> list[Evidence]:
    """Return one `Evidence` per criterion, all on the labelled or missing items plus `extra_items`.

    None selects all runs, or all criteria or versions with data. Those requested by id are included even if empty.
    """
    runs = _filter_by_ids(project.runs, run_ids)
    criteria = list(_filter_by_ids(project.criteria, criterion_ids).order_by("pk"))
    labels, rulings = (model.objects.filter(criterion__in=criteria).values("item") for model in (Label, Ruling))
    draws = read_draws(runs, [criterion.pk for criterion in criteria])
    item_ids = labels.union(rulings, select_reached_item_ids(draws), all=True)
    item_filter = Q(pk__in=item_ids) | (extra_items or Q())
    rows = Item.objects.filter(item_filter).alias(of=F("run_id") + 0).filter(of__in=runs.values("pk"))
    items = read_items(project, rows)
    judgment_sets = JudgmentSet.objects.filter(run__in=runs, criterion__in=criteria)
    judgment_sets = judgment_sets if version_ids is None else judgment_sets.filter(version__in=version_ids)
    pairs = set(judgment_sets.values_list("criterion", "version").distinct())
    stored = Judgment.objects.filter(
        build_item_filter(items, rows),
        criterion__in={pair[0] for pair in pairs},
        version__in={pair[1] for pair in pairs},
    )
    table = read_judgments(items, stored, "criterion", "version")
    table = table[np.lexsort((table["version"], table["criterion"]))]
    judgments = dict.fromkeys(pairs, _NO_JUDGMENTS)
    starts = np.flatnonzero(np.diff(table["criterion"], prepend=0) | np.diff(table["version"], prepend=0))
    for part in np.split(table, starts)[1:]:
        key = part["criterion"][0], part["version"][0]
        judgments[key] = build_judgment_arrays(part["item"], part["score"], part["flags"])
    judges = _load_judges(criteria, items, version_ids, judgments, include_withdrawals=True)
    results = _assemble_criteria(project, items, criteria, judges, draws)
    return [
        replace(each, picked=read_picked_rows(items, criterion.pk)) if len(each.undrawn) else each
        for criterion, each in zip(criteria, results, strict=True)
        if criterion_ids is not None or each.judges or len(each.labels.id)
    ]


def load_run_evidence(
    run: Run, criterion_ids: Collection[int], version_ids: OptionalIds = None
) -> tuple[list[Evidence], JudgesByCriterion]:
    """Return evidence on every item of `run`, and its judges: on all criteria unless `version_ids` is given."""
    selected_sets = run.judgment_sets.all()
    if version_ids is not None:
        selected_sets = selected_sets.filter(criterion__in=criterion_ids, version__in=version_ids)
    items, judgment_sets, judgments = load_item_arrays(run), list(selected_sets), {}
    for each, rows in zip(judgment_sets, load_judgment_arrays(items, judgment_sets), strict=True):
        judgments[each.criterion_id, each.version_id] = rows
    loaded_ids = {*criterion_ids, *(pk for pk, _ in judgments)}
    criteria = list(run.project.criteria.filter(pk__in=loaded_ids).order_by("pk"))
    judges = _load_judges(criteria, items, version_ids, judgments)
    requested = [each for each in criteria if each.pk in criterion_ids]
    draws = read_draws(run.project.runs.filter(pk=run.pk), criterion_ids)
    return _assemble_criteria(run.project, items, requested, judges, draws), judges


def _filter_by_ids(manager: Any, ids: OptionalIds) -> QuerySet:
    return manager.all() if ids is None else manager.filter(pk__in=ids)


def _load_judges(
    criteria: list[Criterion],
    items: ItemArrays,
    version_ids: OptionalIds,
    judgments: JudgmentsByKey,
    include_withdrawals: bool = False,
) -> JudgesByCriterion:
    """`include_withdrawals` also queries drift results, which only verdicts need."""
    versions = _filter_by_ids(JudgeVersion.objects, {pk for _, pk in judgments} if version_ids is None else version_ids)
    if version_ids is not None:
        keys = versions.values_list("rubric_version__members", "pk")
        judgments = dict.fromkeys(keys, _NO_JUDGMENTS) | dict(judgments)
    fields = ("judge__name", "number", "model", "simulated", "tuned", "imported")
    judges: JudgesByCriterion = {criterion.pk: [] for criterion in criteria}
    for version in versions.select_related("judge").only(*fields).order_by("judge__name", "number"):
        withdrawn = get_withdrawal_reasons(version, list(judges)) if include_withdrawals else {}
        for criterion in criteria:
            if (rows := judgments.get((criterion.pk, version.pk))) is not None:
                judge = JudgeScores(
                    version.judge.name,
                    criterion.spec,
                    len(items),
                    rows,
                    version_id=version.pk,
                    number=version.number,
                    model=version.model,
                    simulated=version.simulated,
                    tuned=version.tuned,
                    withdrawn=withdrawn.get(criterion.pk, ""),
                )
                judges[criterion.pk].append(judge)
    return annotate_tuning(judges, items)


def _assemble_criteria(
    project: Project, items: ItemArrays, criteria: list[Criterion], judges: JudgesByCriterion, draws: list[StoredDraw]
) -> list[Evidence]:
    sizes = dict(project.runs.values_list("pk", "item_count"))
    raters = tuple(RaterIdentity(*row) for row in sorted(project.raters.values_list("name", "simulated", "pk")))
    get_labels_and_rulings = _load_labels_and_rulings(criteria, items, raters)
    rounds = build_rounds(draws, items)
    results = []
    for criterion in criteria:
        pk = criterion.pk
        evidence = assemble_evidence(
            criterion.spec, items, raters, *get_labels_and_rulings(pk), tuple(judges[pk]), sizes, rounds[pk]
        )
        results.append(replace(evidence, criterion_id=pk))
    return results


def _load_labels_and_rulings(
    criteria: list[Criterion], items: ItemArrays, raters: tuple[RaterIdentity, ...]
) -> Callable[[int], tuple[LabelArrays, LabelArrays]]:
    """Return a function that maps a criterion id to the labels and rulings of `items`."""

    def read_labels(model: type[Label | Ruling], author: str) -> tuple[np.ndarray, LabelArrays]:
        stored = model.objects.filter(build_id_range_filter(items), criterion__in=criteria)
        columns = stored.values_list("criterion_id", "pk", "item", author, "score", "blind")
        table = np.fromiter(iter_raw_rows(columns), "i8,i8,i8,i8,f8,?")
        table["f2"] = find_indices(items.id, table["f2"])
        criterion, *rest = (table[name][table["f2"] >= 0] for name in table.dtype.names or ())
        return criterion, LabelArrays(*rest)

    (labelled, labels), (ruled, rulings) = read_labels(Label, "rater"), read_labels(Ruling, "criterion")
    rater_index = {rater.id: index for index, rater in enumerate(raters)}
    indices = [rater_index.get(pk, -1) for pk in labels.rater.tolist()]
    labels = replace(labels, rater=np.array(indices, np.int64))
    # Skip labels of a rater who was created after `raters` was read.
    return lambda pk: (labels[(labelled == pk) & (labels.rater >= 0)], rulings[ruled == pk])
