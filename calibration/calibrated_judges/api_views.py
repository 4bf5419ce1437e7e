from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from calibration.calibrated_judges.services import (
    MappedItem,
    ScoreMapRequest,
    ScoreMapResponse,
    create_score_map,
    get_mapped_run,
    serialize_score_map,
)
from calibration.estimates.item_lists import paginate_items
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


@define_endpoint(Permission.VIEW)
def list_score_maps(request: Request, access: Access, query: PageQuery) -> Page[ScoreMapResponse]:
    """The project's score maps, newest first."""
    score_maps = access.project.scoremaps.select_related("criterion")
    return paginate_by_cursor(request, query, score_maps, serialize_score_map)


@define_endpoint(Permission.EDIT, status=201)
def fit_score_map(access: Access, body: ScoreMapRequest) -> ScoreMapResponse:
    """Fit a map from one judge or a panel to people's scale on the tune split, and measure it on the audit split."""
    return serialize_score_map(create_score_map(access, body))


@define_endpoint(Permission.VIEW)
def get_score_map(access: Access, map_id: int) -> ScoreMapResponse:
    """A map's agreement before and after, its reliability plot, and whether it was adopted."""
    return serialize_score_map(get_object_or_404(access.project.scoremaps, pk=map_id))


@define_endpoint(Permission.VIEW)
def list_mapped_scores(
    request: Request, access: Access, map_id: int, run_id: int, query: PageQuery
) -> Page[MappedItem]:
    """A run's items with their raw and mapped scores. Holdout cases are left out until they are opened."""
    run = get_object_or_404(access.project.runs, pk=run_id)
    mapped = get_mapped_run(get_object_or_404(access.project.scoremaps, pk=map_id), run)
    return paginate_items(request, access, query, run, MappedItem, mapped.get_item_fields)
