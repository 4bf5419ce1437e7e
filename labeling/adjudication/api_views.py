from pydantic import Field
from rest_framework.request import Request

from evalcore.schema import ResponseSchema
from evalweb.pagination import NextUrl, OffsetQuery, paginate_by_offset
from labeling.adjudication.disputes import DisputeFilter, find_disputes
from labeling.adjudication.rater_labels import ItemLabelSet, RulingResponse, reveal_labels, serialize_ruling
from labeling.adjudication.services import RulingRequest, find_exposed_item_ids, get_item_and_criterion, store_ruling
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


class DisputeQuery(OffsetQuery, DisputeFilter):
    limit: int = Field(50, ge=1, le=500)


class DisputeResponse(ItemLabelSet):
    ruling_would_count: bool = Field(description="False if you have seen a judge's score for the item.")


class DisputeList(ResponseSchema):
    results: list[DisputeResponse]
    next: NextUrl
    total: int
    held_back: int = Field(description="On items that you have yet to label, or in an unopened holdout.")


@define_endpoint(Permission.VIEW)
def list_disputes(access: Access, request: Request, query: DisputeQuery) -> DisputeList:
    """List the items on which raters disagree, most severe first, with every label and note."""
    subjects, held_back = find_disputes(access, query)
    page, next_url = paginate_by_offset(request, query, subjects)
    label_sets = reveal_labels(access, page)
    exposed_ids = find_exposed_item_ids(access, [label_set.item_id for label_set in label_sets])
    return DisputeList(
        results=[
            DisputeResponse(**dict(label_set), ruling_would_count=label_set.item_id not in exposed_ids)
            for label_set in label_sets
        ],
        next=next_url,
        total=len(subjects),
        held_back=held_back,
    )


@define_endpoint(Permission.EDIT, status=201)
def create_ruling(access: Access, item_id: int, criterion_id: int, body: RulingRequest) -> RulingResponse:
    """Rule on any item and criterion. A ruling that is not `blind` does not count, and leaves a dispute open."""
    item, criterion = get_item_and_criterion(access, item_id, criterion_id)
    return serialize_ruling(store_ruling(access, item, criterion, body), criterion)
