"""Pagination by cursor (API lists), by offset (ranked API lists) and by page number."""

from collections.abc import Callable
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.core.paginator import Page as NumberedPage
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from pydantic import Field
from rest_framework.exceptions import NotFound
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

from evalcore.errors import InputError, Problem
from evalcore.schema import InputSchema, ResponseSchema

NextUrl = Annotated[str | None, Field(description="The URL of the next page, or null on the last page.")]


class OffsetQuery(InputSchema):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(100, ge=1, le=1000)


class PageQuery(InputSchema):
    cursor: str | None = Field(None, description="Follow `next` instead of constructing a cursor.")
    limit: int = Field(100, ge=1, le=1000)


class Page[T](ResponseSchema):
    results: list[T]
    next: NextUrl


def paginate_by_cursor[T](
    request: Request, query: PageQuery, rows: QuerySet, convert: Callable[[Any], T], ordering: str = "-id"
) -> Page[T]:
    paginator = CursorPagination()
    paginator.ordering, paginator.page_size = ordering, query.limit
    try:
        page = paginator.paginate_queryset(rows, request) or []
    except NotFound, ValueError, ValidationError:
        if not query.cursor:
            raise
        raise InputError(Problem("must be the cursor from this list's `next` URL", field="cursor")) from None
    return Page.model_construct(results=[convert(row) for row in page], next=paginator.get_next_link())


def paginate_by_offset(request: Request, query: OffsetQuery, rows: Any) -> tuple[Any, str | None]:
    """Return the slice of `rows` that `query` selects, and the URL of the next page."""
    end = query.offset + query.limit
    return rows[query.offset : end], _build_url(request, "offset", end) if end < len(rows) else None


def build_next_page_url(request: Request, page_number: int, page_size: int, row_count: int) -> str | None:
    return _build_url(request, "page", page_number + 1) if page_number * page_size < row_count else None


def _build_url(request: Request, parameter: str, value: int) -> str:
    return replace_query_param(request.build_absolute_uri(), parameter, value)


def get_requested_page(request: HttpRequest, rows: Any, page_size: int) -> NumberedPage:
    """Return the page of `rows` for the `page` query parameter, or the first or last page if it is invalid."""
    return Paginator(rows, page_size).get_page(request.GET.get("page"))
