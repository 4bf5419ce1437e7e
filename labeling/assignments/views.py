from typing import Any, cast

from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from evalcore.schema import InputSchema
from labeling.assignments.details import build_assignment_detail
from labeling.assignments.leases import get_rater_progress, lease_assignments
from labeling.models import Assignment, AssignmentState, Queue, Rater
from labeling.raters import get_or_create_rater
from labeling.selectors import get_assignable_queue_items
from projects.access import Access, Permission, get_access
from projects.decorators import require_login
from projects.models import User

PREFETCH_COUNT = 3  # the displayed item and the next two
MAX_HISTORY_LENGTH = 50


class LabelPageQuery(InputSchema, extra="ignore"):
    project: str = ""
    queue: int | None = None


@require_login
@never_cache
def label_view(request: HttpRequest) -> HttpResponse:
    """Show the user's next item, from the requested queue or project, or else from any queue."""
    user, query = cast(User, request.user), LabelPageQuery.parse(request.GET.dict())
    queues = Queue.objects.filter(project__memberships__user=user).select_related("project", "rubric_version")
    if query.project:
        _authorize_project(request, query.project)
        queues = queues.filter(project__slug=query.project)
    assignable_queues = list(_filter_assignable_queues(queues, user))
    for queue in [get_object_or_404(queues, pk=query.queue)] if query.queue else assignable_queues:
        rater = get_or_create_rater(_authorize_project(request, queue.project.slug))
        assignments = lease_assignments(queue, rater, PREFETCH_COUNT)
        # If nothing can be leased, render the last queue, which reports the items leased to other raters.
        if assignments or query.queue or queue == assignable_queues[-1]:
            next_queue = next(
                (other for other in assignable_queues if other != queue and (assignments or query.queue)), None
            )
            context = _build_label_context(user, queue, rater, assignments) | {"next_queue": next_queue}
            return render(request, "labeling/label.html", context)
    return render(request, "labeling/no_items.html", {"config": {"owner": _build_storage_key(user)}})


def _authorize_project(request: HttpRequest, slug: str) -> Access:
    access = get_access(slug, cast(User, request.user))
    request.access = access  # type: ignore[attr-defined]
    access.require_permission(Permission.LABEL)
    return access


def _build_storage_key(user: User) -> str:
    """Return the localStorage namespace. It includes `date_joined` because a new database reuses user ids."""
    return f"{user.pk}-{user.date_joined.timestamp():.0f}"


def _filter_assignable_queues(queues: QuerySet[Queue], user: User) -> QuerySet[Queue]:
    """Return the `queues` with items for `user`: those in which they hold a lease first, then the oldest."""
    leased = Assignment.objects.filter(queue=OuterRef("pk"), rater__user=user, state=AssignmentState.LEASED)
    has_assignable_items = Exists(get_assignable_queue_items(user).filter(queue=OuterRef("pk")))
    return queues.filter(has_assignable_items, closed=False).order_by(Exists(leased).desc(), "pk")


def _build_label_context(user: User, queue: Queue, rater: Rater, assignments: list[Assignment]) -> dict[str, Any]:
    details = [build_assignment_detail(user, queue, assignment, html=True) for assignment in assignments]
    finished = queue.assignments.filter(
        rater=rater, state__in=[AssignmentState.DONE, AssignmentState.SKIPPED], finished_at__isnull=False
    )
    history_ids = finished.order_by("-finished_at").values_list("pk", flat=True)[:MAX_HISTORY_LENGTH]
    slug = queue.project.slug
    config = {
        "owner": _build_storage_key(user),
        "queue": queue.pk,
        "rubric_version_id": queue.rubric_version_id,
        "prefetch_count": PREFETCH_COUNT,
        # The first item's HTML is in the page itself.
        "assignments": [detail.model_dump(exclude={"html"} if detail is details[0] else None) for detail in details],
        "history_ids": list(history_ids)[::-1],
        "progress": get_rater_progress(queue, rater).model_dump(),
        "urls": {
            "next": reverse("api:next-items", args=[slug, queue.pk]),
            "assignments": reverse("api:assignment", args=[slug, 0]).removesuffix("0/"),
        },
    }
    criteria = [(criterion.pk, criterion.spec) for criterion in queue.criteria]
    return {"queue": queue, "criteria": criteria, "assignment": details[0] if details else None, "config": config}
