"""Store imported labels, rulings and draws. Only rows that differ from the current labels are added."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from django.db import connection
from django.utils import timezone

from cases.models import ImportBatch, Run
from evalcore.formats.score_sheets.rows import LabelRow, RecordedDraw
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.problems import ProblemCollector, quote_value
from evalweb.bulk import insert_rows
from labeling.draws import DrawPick, record_draw
from labeling.models import DrawItem, Label, Rater, Ruling
from projects.models import Project
from rubrics.models import Criterion, RubricVersion

type ItemIds = Mapping[str, int]
_CONTENT_FIELDS = ("state", "score", "note", "blind")
_COLUMNS = ("batch_id", "item_id", "criterion_id", "created_at", *_CONTENT_FIELDS)


def filter_changed_labels(
    project: Project, item_ids: ItemIds, rubric: RubricSpec, rows: Sequence[LabelRow], are_rulings: bool = False
) -> list[LabelRow]:
    """Return the `rows` that differ from the stored labels, so that importing a file again is idempotent."""
    digests = [criterion.digest for criterion in rubric.criteria]
    criterion_keys = dict(Criterion.objects.filter(project=project, digest__in=digests).values_list("pk", "key"))
    if not (rows and criterion_keys and item_ids):
        return list(rows)
    stored = (Ruling if are_rulings else Label).objects.filter(
        item__gte=min(item_ids.values()), item__lte=max(item_ids.values())
    )
    rater_names = dict(Rater.objects.filter(project=project).values_list("pk", "name"))
    fields = ("item", "criterion", *_CONTENT_FIELDS, *(() if are_rulings else ("rater",)))
    current = {
        (row[0], criterion_keys[row[1]], "" if are_rulings else rater_names.get(row[6])): row[2:6]
        for row in stored.order_by("pk").values_list(*fields).iterator(5000)
        if row[1] in criterion_keys
    }
    row_keys = [(item_ids.get(row.output_id), row.criterion, "" if are_rulings else row.rater) for row in rows]
    last_rows = dict(zip(row_keys, rows, strict=True))
    return [row for row_key, row in zip(row_keys, rows, strict=True) if current.get(row_key) != last_rows[row_key][4:8]]


def check_raters(project: Project, run: Run | None, rows: Sequence[LabelRow], file_name: str) -> None:
    """Reject `rows` that name a member who has labelled `run`, or whose rater is both simulated and real."""
    problems, raters = ProblemCollector(file_name), {rater.name: rater for rater in project.raters.all()}
    simulated = {name: rater.simulated for name, rater in raters.items()}
    for (name, is_simulated), line in {(row.rater, row.simulated): row.line for row in reversed(rows)}.items():
        rater, advice = raters.get(name), "give these labels another rater's name"
        if simulated.setdefault(name, is_simulated) != is_simulated:
            problems.add(f"{quote_value(name)} cannot be both simulated and real; {advice}", line, "rater")
        elif run and rater and rater.user_id and rater.labels.filter(item__run=run, batch=None).exists():
            problems.add(f"{quote_value(name)} is a member who has labelled this run; {advice}", line, "rater")
    problems.raise_if_any()


def store_labels(batch: ImportBatch, item_ids: ItemIds, version: RubricVersion, rows: Sequence[LabelRow]) -> None:
    raters = {
        name: Rater.objects.get_or_create(project=batch.project, name=name, defaults={"simulated": is_simulated})[0].pk
        for name, is_simulated in {row.rater: row.simulated for row in rows}.items()
    }
    values = zip(_iter_column_values(batch, item_ids, version, rows), rows, strict=True)
    insert_rows(Label, [*_COLUMNS, "rater_id", "swapped"], ((*v, raters[r.rater], r.swapped) for v, r in values))


def store_rulings(batch: ImportBatch, item_ids: ItemIds, version: RubricVersion, rows: Sequence[LabelRow]) -> None:
    insert_rows(Ruling, _COLUMNS, _iter_column_values(batch, item_ids, version, rows))


def _iter_column_values(
    batch: ImportBatch, item_ids: ItemIds, version: RubricVersion, rows: Sequence[LabelRow]
) -> Iterable[tuple[Any, ...]]:
    criteria = {criterion.key: criterion.pk for criterion in version.criteria}
    now, adapt_datetime = timezone.now(), cache(connection.ops.adapt_datetimefield_value)
    for row in rows:
        time = adapt_datetime(row.labelled_at or now)
        yield batch.pk, item_ids[row.output_id], criteria[row.criterion], time, *row[4:8]


def store_draw(batch: ImportBatch, run: Run, item_ids: ItemIds, version: RubricVersion, draw: RecordedDraw) -> None:
    """Store `draw` for the criteria that `run` does not have it for yet. Picks outside `item_ids` are omitted."""
    picks = [
        DrawPick(item_ids[key], probability, stratum) for key, probability, stratum in draw.picks if key in item_ids
    ]
    stored_picks: dict[int, set[tuple[Any, ...]]] = defaultdict(set)
    candidates = DrawItem.objects.filter(draw__in=run.draws.filter(method=draw.method, seed=draw.seed))
    for pk, *pick in candidates.filter(item__run=run).values_list("draw", "item", "stratum"):
        stored_picks[pk].add(tuple(pick))
    # An export of an unfinished queue scales the probabilities, so they are not compared.
    matching_ids = [
        pk for pk, drawn in stored_picks.items() if {(pick.item_id, pick.stratum) for pick in picks} <= drawn
    ]
    criteria = [
        criterion for criterion in version.members.exclude(draws__in=matching_ids) if draw.has_criterion(criterion.key)
    ]
    if picks and criteria:
        keys = item_ids if draw.population is None else draw.population
        population = sorted({item_ids[key] for key in keys if key in item_ids})
        record_draw(
            run.project, picks, method=draw.method, seed=draw.seed, population_ids=population, batch=batch
        ).criteria.set(criteria)
