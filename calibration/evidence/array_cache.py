"""Cache each run's items and judgments as serialized arrays.

Every new label invalidates the run's estimates, and rereading the rows is about twenty times slower.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from django.db import IntegrityError
from django.db.models import Exists, F, Model, OuterRef, Q, QuerySet

from calibration.cache_version import get_cache_version
from calibration.evidence.array_codec import decode_items, decode_judgments, encode_items, encode_judgments
from calibration.evidence.arrays import ItemArrays, JudgmentArrays
from calibration.evidence.row_arrays import build_id_range_filter, build_judgment_arrays, read_items, read_judgments
from calibration.models import ItemArrayCache, JudgmentArrayCache
from cases.models import Run
from judging.models import Judgment, JudgmentSet
from labeling.models import Draw

WARMUP_BUDGET_SECONDS = 2


def load_item_arrays(run: Run) -> ItemArrays:
    """The entry needs no revision: runs are immutable, and erasure removes only text."""
    if entry := ItemArrayCache.objects.filter(run=run, cache_version=get_cache_version()).first():
        return decode_items(entry.content)
    items = read_items(run.project, run.items.all())
    _upsert_entries([ItemArrayCache(run=run, cache_version=get_cache_version(), content=encode_items(items))])
    return items


def load_judgment_arrays(items: ItemArrays, judgment_sets: Sequence[JudgmentSet]) -> list[JudgmentArrays]:
    """Return each set's judgments, current as of its revision or later. `items` must cover the whole run."""
    set_ids = [each.pk for each in judgment_sets]
    entries = JudgmentArrayCache.objects.filter(cache_version=get_cache_version()).in_bulk(set_ids)
    refreshed = {
        each.pk: _refresh_entry(items, each, entry)
        for each in judgment_sets
        if (entry := entries.get(each.pk)) is None or entry.revision < each.revision
    }
    _upsert_entries(list(refreshed.values()))
    entries |= refreshed
    return [build_judgment_arrays(*decode_judgments(entries[pk].content)) for pk in set_ids]


def warm_run_cache(run: Run) -> None:
    stale_sets = _query_stale_sets().filter(run=run).select_related("version")
    load_judgment_arrays(load_item_arrays(run), list(stale_sets))


def warm_array_caches() -> None:
    """Periodic task: refresh stale entries, newest run first, so that requests do not have to."""
    is_cached = Q(item_array_cache__cache_version=get_cache_version())
    drawn = Exists(Draw.objects.filter(runs=OuterRef("pk"))) & ~is_cached
    deadline = time.monotonic() + WARMUP_BUDGET_SECONDS
    for run in Run.objects.filter(Q(pk__in=_query_stale_sets().values("run")) | drawn).order_by("-pk")[:100]:
        if time.monotonic() < deadline:
            warm_run_cache(run)


def _query_stale_sets() -> QuerySet[JudgmentSet]:
    return JudgmentSet.objects.exclude(
        array_cache__cache_version=get_cache_version(), array_cache__revision=F("revision")
    )


def _refresh_entry(
    items: ItemArrays, judgment_set: JudgmentSet, entry: JudgmentArrayCache | None
) -> JudgmentArrayCache:
    """Append the rows after `entry.last_id`, which is safe because judge runs commit rows in id order.

    An imported set is reread in full: imports publish rows all at once and overwrite errors in place.
    """
    previous = None if judgment_set.version.imported else entry
    last_id = previous.last_id if previous else 0
    rows = Judgment.objects.filter(
        build_id_range_filter(items), version=judgment_set.version, criterion=judgment_set.criterion_id
    )
    table = read_judgments(items, rows.alias(number=F("pk") + 0).filter(number__gt=last_id), "pk")
    columns = [table[name] for name in ("item", "score", "flags")]
    if previous:
        columns = list(map(np.concatenate, zip(decode_judgments(previous.content), columns, strict=True)))
    # If two rows share an item, repeat and order, the first is a superseded error.
    order = np.lexsort((columns[2] >> 1, columns[0]))
    item, score, flags = (column[order] for column in columns)
    is_latest = (np.diff(item, append=-1) != 0) | (np.diff(flags >> 1, append=-1) != 0)
    return JudgmentArrayCache(
        judgments=judgment_set,
        cache_version=get_cache_version(),
        revision=judgment_set.revision,
        last_id=table["pk"].max(initial=last_id),
        content=encode_judgments(item[is_latest], score[is_latest], flags[is_latest]),
    )


def _upsert_entries(entries: Sequence[Model]) -> None:
    if entries:
        model = type(entries[0])
        key, *other_fields = (field.name for field in model._meta.concrete_fields)
        # The run or judge version may have been deleted concurrently.
        with suppress(IntegrityError):
            model._default_manager.bulk_create(
                entries, update_conflicts=True, unique_fields=[key], update_fields=other_fields
            )
