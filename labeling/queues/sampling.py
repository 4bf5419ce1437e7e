"""Sample items for a `QueueRequest`, and create their draw and queue."""

import random
import secrets

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from cases.models import Item, Run, Split
from evalcore.errors import InputError, Problem
from evalcore.schema import InputSchema
from labeling.draws import DrawPick, record_draw
from labeling.models import DrawMethod, Queue, Ruling
from labeling.queues.services import MAX_QUEUE_SIZE, check_queue_size, create_queue
from projects.access import Access
from projects.models import Project
from rubrics.models import RubricVersion


class QueueRequest(InputSchema):
    runs: list[str] = Field(min_length=1, max_length=100, description="The names of the runs to draw from.")
    rubric: str = Field(description="The name of a rubric. The queue uses its current version.")
    size: int = Field(ge=0, le=MAX_QUEUE_SIZE, description="How many items to draw at random, at most.")
    raters_per_item: int = Field(1, ge=1, le=100)
    overlap: float = Field(1, ge=0, le=1, description="The share that gets that many raters. The rest get one.")
    always_categories: list[str] = Field(
        [], max_length=100, description="Every output of these categories is added to the random sample."
    )
    item_ids: list[int] = Field([], max_length=MAX_QUEUE_SIZE, description="Items of these runs to add as well.")
    gold: int = Field(0, ge=0, le=1000, description="How many items with a ruling to give to every rater.")
    name: str = Field("", max_length=200, description="Raters see it.")
    seed: int | None = Field(None, ge=0, lt=2**53)


def sample_queue(access: Access, queue_request: QueueRequest) -> Queue:
    project = access.project
    runs, version = _get_runs(project, queue_request.runs), _get_rubric_version(project, queue_request.rubric)
    seed = secrets.randbits(31) if queue_request.seed is None else queue_request.seed
    rng = random.Random(seed)
    population = sorted(_filter_labelable_items(runs).values_list("pk", flat=True))
    drawn = rng.sample(population, min(queue_request.size, len(population)))
    # An added item has no inclusion probability, so estimates exclude it unless it was also drawn.
    picks = {pick.item_id: pick for pick in _build_added_picks(runs, queue_request, set(population))}
    picks |= {item_id: DrawPick(item_id, len(drawn) / len(population)) for item_id in drawn}
    check_queue_size(len(picks))
    gold_ids = _sample_gold_ids(version, runs[0].has_pairs, set(picks), queue_request.gold, rng)
    with transaction.atomic():
        draw = record_draw(
            project,
            list(picks.values()),
            method=DrawMethod.RANDOM if drawn else DrawMethod.PICKED,
            seed=seed,
            population_ids=population,
            run_ids=[run.pk for run in runs],
        )
        return create_queue(
            access,
            draw,
            version,
            name=queue_request.name,
            raters_per_item=queue_request.raters_per_item,
            overlap=queue_request.overlap,
            gold_ids=gold_ids,
        )


def _get_runs(project: Project, names: list[str]) -> list[Run]:
    runs = list(project.runs.filter(name__in=names))
    if unknown := sorted(set(names) - {run.name for run in runs}):
        raise InputError(Problem(f"there is no run named {unknown[0]!r}", field="runs"))
    if len({run.has_pairs for run in runs}) > 1:
        raise InputError(Problem("a queue cannot mix single outputs and pairs", field="runs"))
    return runs


def _get_rubric_version(project: Project, name: str) -> RubricVersion:
    rubric = project.rubrics.select_related("current").filter(name=name).first()
    if rubric is None or rubric.current is None:
        raise InputError(Problem(f"there is no rubric named {name!r}", field="rubric"))
    return rubric.current


def _filter_labelable_items(runs: list[Run]) -> QuerySet[Item]:
    return Item.objects.filter(run__in=runs, erased=False)


def _build_added_picks(runs: list[Run], queue_request: QueueRequest, population: set[int]) -> list[DrawPick]:
    if unknown_ids := [item_id for item_id in queue_request.item_ids if item_id not in population]:
        raise InputError(Problem(f"these runs have no item with the id {unknown_ids[0]}", field="item_ids"))
    category_items = _filter_labelable_items(runs).filter(case__category__in=queue_request.always_categories)
    categories = dict(category_items.values_list("pk", "case__category"))
    if unknown := sorted(set(queue_request.always_categories) - set(categories.values())):
        raise InputError(Problem(f"these runs have no output in {unknown[0]!r}", field="always_categories"))
    picked = [DrawPick(item_id, stratum="picked") for item_id in queue_request.item_ids]
    return picked + [DrawPick(item_id, stratum="always") for item_id in categories]


def _sample_gold_ids(
    version: RubricVersion, pairs: bool, sampled_ids: set[int], count: int, rng: random.Random
) -> list[int]:
    """Sample `count` items with a ruling. Holdout cases are excluded: their run may not be meant for raters."""
    if not count:
        return []
    ruled = Ruling.objects.filter(
        criterion__in=version.criteria, item__run__has_pairs=pairs, item__erased=False, item__case__split=Split.DEV
    )
    candidates = sorted(set(ruled.values_list("item_id", flat=True)) - sampled_ids)
    if len(candidates) < count:
        message = f"a gold item needs a ruling, and only {len(candidates)} dev items outside the sample have one"
        raise InputError(Problem(message, field="gold"))
    return rng.sample(candidates, count)
