from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from calibration.escalations.services import (
    DecidedItem,
    EscalationDecisions,
    EscalationRequest,
    EscalationResponse,
    enqueue_escalated_items,
    select_escalations,
    serialize_escalation,
    store_escalation,
)
from calibration.estimates.item_lists import paginate_items
from calibration.models import Escalation
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


def find_escalation(access: Access, escalation_id: int) -> Escalation:
    return get_object_or_404(access.project.escalations.filter(run__published=True), pk=escalation_id)


@define_endpoint(Permission.VIEW)
def list_escalations(request: Request, access: Access, run_id: int, query: PageQuery) -> Page[EscalationResponse]:
    """A run's escalations, newest first."""
    run = get_object_or_404(access.project.runs, pk=run_id)
    return paginate_by_cursor(request, query, select_escalations(run), serialize_escalation)


@define_endpoint(Permission.EDIT, status=201)
def create_escalation(access: Access, run_id: int, body: EscalationRequest) -> EscalationResponse:
    """Find the items that the judges may decide alone, with a guarantee from held-out labels."""
    run = get_object_or_404(access.project.runs, pk=run_id)
    return serialize_escalation(store_escalation(access, run, body))


@define_endpoint(Permission.VIEW)
def get_escalation(access: Access, escalation_id: int) -> EscalationResponse:
    """The guarantee, and the curve of coverage against agreement."""
    return serialize_escalation(find_escalation(access, escalation_id))


@define_endpoint(Permission.VIEW)
def list_decisions(request: Request, access: Access, escalation_id: int, query: PageQuery) -> Page[DecidedItem]:
    """Who decides each item, and the judges' answer where it stands. Unopened holdout cases are left out."""
    escalation = find_escalation(access, escalation_id)
    decisions = EscalationDecisions.from_escalation(escalation)
    return paginate_items(request, access, query, escalation.run, DecidedItem, decisions.get_item_fields)


@define_endpoint(Permission.EDIT, status=201)
def queue_escalation(access: Access, escalation_id: int) -> EscalationResponse:
    """Put the items that the judges may not decide into a labelling queue."""
    enqueue_escalated_items(access, find_escalation(access, escalation_id).pk)
    return serialize_escalation(find_escalation(access, escalation_id))
