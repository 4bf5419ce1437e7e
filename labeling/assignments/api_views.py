from django.db import transaction
from pydantic import Field

from evalcore.errors import NotFoundError
from evalcore.rubric_spec import CriterionSpec
from evalcore.schema import Id, InputSchema, ResponseSchema
from labeling.assignments.details import AssignmentDetail, build_assignment_detail
from labeling.assignments.leases import RaterProgress, get_rater_progress, lease_from_locked_queue
from labeling.assignments.slots import find_and_lock_queue
from labeling.assignments.submissions import (
    LabelSubmission,
    SkipSubmission,
    get_own_assignment,
    store_skip,
    store_submission,
)
from labeling.raters import get_or_create_rater
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


class RaterQueueResponse(ResponseSchema):
    id: int
    name: str
    rubric_version_id: int
    criteria: list[CriterionSpec]
    progress: RaterProgress


class RaterQueueList(ResponseSchema):
    results: list[RaterQueueResponse]


class AssignmentFormat(InputSchema):
    html: bool = Field(False, description="Send the item as the labelling page shows it, instead of `content`.")


class LeaseRequest(AssignmentFormat):
    count: int = Field(1, ge=0, le=10)
    exclude: list[Id] = Field([], max_length=200, description="Ids of assignments that you already have.")


class AssignmentBatch(ResponseSchema):
    rubric_version_id: int
    assignments: list[AssignmentDetail]
    progress: RaterProgress


class SubmissionResponse(ResponseSchema):
    id: int
    state: str
    revision: int


@define_endpoint(Permission.LABEL)
def list_own_queues(access: Access) -> RaterQueueList:
    """List the open queues as a rater sees them, with their criteria."""
    rater = get_or_create_rater(access)
    queues = access.project.queues.filter(closed=False).select_related("rubric_version").order_by("pk")
    return RaterQueueList(
        results=[
            RaterQueueResponse(
                id=queue.pk,
                name=queue.name,
                rubric_version_id=queue.rubric_version_id,
                criteria=[criterion.spec for criterion in queue.criteria],
                progress=get_rater_progress(queue, rater),
            )
            for queue in queues
        ]
    )


@define_endpoint(Permission.LABEL)
def lease_next_items(access: Access, queue_id: int, body: LeaseRequest) -> AssignmentBatch:
    """Lease your next items for ten minutes. Your existing leases are renewed and returned first."""
    with transaction.atomic():
        if not (queue := find_and_lock_queue(pk=queue_id, project=access.project.pk)):
            raise NotFoundError(f"This project has no queue with the id {queue_id}.")
        rater = get_or_create_rater(access)
        assignments = lease_from_locked_queue(queue, rater, body.count, body.exclude)
    return AssignmentBatch(
        rubric_version_id=queue.rubric_version_id,
        assignments=[build_assignment_detail(access.user, queue, assignment, body.html) for assignment in assignments],
        progress=get_rater_progress(queue, rater),
    )


@define_endpoint(Permission.LABEL)
def get_assignment(access: Access, assignment_id: int, query: AssignmentFormat) -> AssignmentDetail:
    """Get an item that was assigned to you, with your own answers."""
    assignment = get_own_assignment(access, assignment_id)
    return build_assignment_detail(access.user, assignment.queue, assignment, query.html)


@define_endpoint(Permission.LABEL)
def submit_labels(access: Access, assignment_id: int, body: LabelSubmission) -> SubmissionResponse:
    """Label an item, or correct your labels. Repeating a request stores nothing new."""
    return SubmissionResponse.model_validate(store_submission(access, assignment_id, body))


@define_endpoint(Permission.LABEL)
def skip_assignment(access: Access, assignment_id: int, body: SkipSubmission) -> SubmissionResponse:
    """Skip an item, which releases it to other raters."""
    return SubmissionResponse.model_validate(store_skip(access, assignment_id, body))
