"""Lists of items with judge-derived fields, hidden from a user who has yet to label the item."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import Field
from rest_framework.request import Request

from calibration.blinding import find_hidden_items
from cases.holdout import build_viewable_filter
from cases.models import Item, Run
from evalcore.schema import ResponseSchema
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access

PAGE_SIZE = 50

type FieldLookup = Callable[[int], dict[str, Any]]


class ListedItem(ResponseSchema):
    item_id: int
    output_id: str
    hidden: bool = Field(
        description="True while the caller has still to label or rule on the item. The rest is then null."
    )


def build_item_rows(access: Access, items: Sequence[Item], get_fields: FieldLookup) -> list[dict[str, Any]]:
    """Return each item's `ListedItem` fields, merged with `get_fields(item.pk)` unless the item is hidden."""
    hidden = find_hidden_items(access, [item.pk for item in items])
    return [
        {"item_id": item.pk, "output_id": item.key, "hidden": item.pk in hidden}
        | ({} if item.pk in hidden else get_fields(item.pk))
        for item in items
    ]


def paginate_items[T: ListedItem](
    request: Request, access: Access, query: PageQuery, run: Run, schema: type[T], get_fields: FieldLookup
) -> Page[T]:
    """Return an API page of `run`'s items, without unopened holdout cases."""
    items = run.items.filter(build_viewable_filter(access))
    page = paginate_by_cursor(request, query, items, lambda item: item, "id")
    page.results = [schema(**row) for row in build_item_rows(access, page.results, get_fields)]
    return page
