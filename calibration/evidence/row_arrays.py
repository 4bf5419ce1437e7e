"""Read item and judgment rows from the database into arrays."""

import numpy as np
from django.db.models import Case, F, Q, QuerySet, When

from calibration.evidence.arrays import CategoricalColumn, ItemArrays, JudgmentArrays
from cases.models import Item
from evalcore.formats.score_sheets.rows import NOT_APPLICABLE
from evalcore.stats.aggregation import Floats, Ints
from evalweb.queries import iter_raw_rows
from projects.models import Project

MAX_INLINE_IDS = 2000
_ITEM_COLUMNS = (
    *("pk", "key", "run_id", "system", "length", "length_b", "case__key", "case__category", "case__audit"),
    *("output__passed", "output__system", "output_b__system", "content_hash"),
)


def read_items(project: Project, rows: QuerySet[Item]) -> ItemArrays:
    table = np.fromiter(iter_raw_rows(rows.values_list(*_ITEM_COLUMNS)), "i8,O,i8,O,f8,f8,O,O,?,f8,O,O,i8")
    order = np.argsort(table["f0"], kind="stable")
    pk, key, run, system, length, length_b, case, category, audit, passed, author, author_b, content = (
        table[name][order] for name in table.dtype.names or ()
    )
    generated = project.generations.filter(run__isnull=False)
    for run_id, provider, model in generated.values_list("run", "job__provider", "job__model_id"):
        author[run == run_id] = model or provider
    return ItemArrays(
        id=pk,
        key=key,
        run=run,
        case=CategoricalColumn.from_values(case),
        category=CategoricalColumn.from_values(category),
        system=CategoricalColumn.from_values(system),
        author=CategoricalColumn.from_values(author),
        author_b=CategoricalColumn.from_values(author_b),
        length=length,
        length_b=length_b,
        passed=passed,
        audit=audit,
        content=content,
    )


def read_judgments(items: ItemArrays, rows: QuerySet, *id_fields: str) -> np.ndarray:
    """Return a structured array of the judgments on `items`: `id_fields`, `item` (an index), `score`, `flags`."""
    # Encode sample, order and state in one integer, because fetch time grows with the column count.
    swapped = Case(When(order="ba", then=2), default=0)
    declined = Case(When(state=NOT_APPLICABLE, then=1), default=0)
    columns = rows.values_list(*id_fields, "item", "score", F("sample") * 4 + swapped + declined)
    dtype = [*((name, "i8") for name in id_fields), ("item", "i8"), ("score", "f8"), ("flags", "i8")]
    table = np.fromiter(iter_raw_rows(columns), dtype)
    table["item"] = find_indices(items.id, table["item"])
    return table[table["item"] >= 0]


def build_judgment_arrays(item: Ints, score: Floats, flags: Ints) -> JudgmentArrays:
    return JudgmentArrays(item, score, flags >> 2, flags & 2 > 0, flags & 1 > 0)


def build_id_range_filter(items: ItemArrays) -> Q:
    """Match rows whose item id is between the first and last ids of `items`."""
    return Q(item__gte=int(items.id[0]), item__lte=int(items.id[-1])) if len(items) else Q(item__in=[])


def build_item_filter(items: ItemArrays, rows: QuerySet[Item]) -> Q:
    """Match rows on `items`. If their ids are dense, a range scan is faster than individual lookups."""
    if len(items) and items.id[-1] - items.id[0] < 1.3 * len(items):
        return build_id_range_filter(items)
    # PostgreSQL overestimates the subquery's cardinality and would scan every judgment.
    return Q(item__in=items.id.tolist() if len(items) <= MAX_INLINE_IDS else rows.values("pk"))


def find_indices(sorted_ids: Ints, ids: Ints) -> Ints:
    """Return the index of each of `ids` in `sorted_ids`, or -1 if it is absent."""
    index = np.searchsorted(sorted_ids, ids)
    return np.where(np.append(sorted_ids, -1)[index] == ids, index, -1)
