"""Store a rater's labels and skips. Submissions are idempotent."""

from django.db import transaction
from django.utils import timezone
from pydantic import Field

from evalcore.errors import ConflictError, InputError, NotFoundError, Problem
from evalcore.schema import InputSchema
from labeling.assignments.details import find_exposed_criterion_ids
from labeling.assignments.slots import add_slot, find_and_lock_queue, set_assignment_state
from labeling.levels import convert_level_to_score, get_label_state
from labeling.models import Assignment, AssignmentState, Label, Queue
from labeling.selectors import get_current_labels
from projects.access import Access

MAX_NOTE_LENGTH = 5000
_NOT_ASSIGNED_MESSAGE = "This item was not assigned to you."


class AssignmentSubmission(InputSchema):
    revision: int | None = Field(
        None,
        ge=0,
        lt=2**31,
        description="Increment it with each correction. A request with a lower revision is rejected.",
    )


class LabelSubmission(AssignmentSubmission):
    rubric_version_id: int
    scores: dict[str, str | None] = Field(description="A level for each criterion; null for not applicable.")
    note: str = Field("", max_length=MAX_NOTE_LENGTH)
    seconds: float | None = Field(None, ge=0, description="The time spent on the item.")


class SkipSubmission(AssignmentSubmission):
    reason: str = Field(min_length=1, max_length=500)
    note: str = Field("", max_length=MAX_NOTE_LENGTH)


def get_own_assignment(access: Access, assignment_id: int) -> Assignment:
    assignments = Assignment.objects.select_related("queue_item__item")
    try:
        return assignments.get(pk=assignment_id, rater__project=access.project, rater__user=access.user)
    except Assignment.DoesNotExist:
        raise NotFoundError(_NOT_ASSIGNED_MESSAGE) from None


@transaction.atomic
def store_submission(access: Access, assignment_id: int, submission: LabelSubmission) -> Assignment:
    queue, assignment = _lock_assignment(access, assignment_id, submission)
    if submission.rubric_version_id != queue.rubric_version_id:
        _store_outdated_submission(access, queue, assignment, submission)
        return assignment
    scores = _parse_scores(queue, submission, assignment.swapped)
    if (
        assignment.state in (AssignmentState.LAPSED, AssignmentState.SKIPPED)
        and not assignment.queue_item.free_slot_count
    ):
        if assignment.queue_item.item.erased:
            raise ConflictError("This item cannot be labelled: its text was erased.")
        add_slot(assignment.queue_item_id)  # another rater has the original slot, so this is an extra label
    exposed_ids = find_exposed_criterion_ids(access.user, queue, assignment.queue_item.item)
    _append_labels(assignment, scores, submission.note.strip(), exposed_ids)
    if assignment.state != AssignmentState.DONE:
        assignment.seconds, assignment.skip_reason, assignment.skip_note = submission.seconds, "", ""
        if exposed_ids and not all(
            label.blind for label in get_current_labels(assignment.rater_id, assignment.queue_item.item_id).values()
        ):
            add_slot(assignment.queue_item_id)  # this label does not count, so another rater gets the item
    _finish_assignment(assignment, submission, AssignmentState.DONE)
    return assignment


def _store_outdated_submission(
    access: Access, queue: Queue, assignment: Assignment, submission: LabelSubmission
) -> None:
    """Store `submission` as extra labels on its own rubric version, if `assignment` was reassigned.

    Otherwise raise `ConflictError`: after a reload, the rater gets the item again and keeps the unchanged answers.
    """
    item = assignment.queue_item.item
    version = queue.rubric_version.rubric.versions.filter(pk=submission.rubric_version_id).first()
    is_reassigned = assignment.state == AssignmentState.LAPSED and not assignment.queue_item.free_slot_count
    if version is None or not is_reassigned or item.erased:
        raise ConflictError("The rubric has changed since this item was shown. Reload to see what is new.")
    outdated_queue = Queue(rubric_version=version, pairs=queue.pairs)
    scores = _parse_scores(outdated_queue, submission, assignment.swapped)
    _append_labels(
        assignment, scores, submission.note.strip(), find_exposed_criterion_ids(access.user, outdated_queue, item)
    )
    _finish_assignment(assignment, submission, AssignmentState.LAPSED)


@transaction.atomic
def store_skip(access: Access, assignment_id: int, submission: SkipSubmission) -> Assignment:
    """Mark the assignment as skipped, which releases its slot."""
    _, assignment = _lock_assignment(access, assignment_id, submission)
    if assignment.state == AssignmentState.DONE:
        raise ConflictError("You have labelled this item. Change its answers, or mark them not applicable.")
    assignment.skip_reason, assignment.skip_note = submission.reason, submission.note.strip()
    _finish_assignment(assignment, submission, AssignmentState.SKIPPED)
    return assignment


def _lock_assignment(access: Access, assignment_id: int, submission: AssignmentSubmission) -> tuple[Queue, Assignment]:
    # Lock before reading the assignment, which the previous lock holder may change.
    if not (queue := find_and_lock_queue(assignments=assignment_id, project=access.project.pk)):
        raise NotFoundError(_NOT_ASSIGNED_MESSAGE)
    assignment = get_own_assignment(access, assignment_id)
    if submission.revision is not None and submission.revision < assignment.revision:
        raise ConflictError("You have saved newer answers for this item, perhaps in another tab.")
    return queue, assignment


def _finish_assignment(assignment: Assignment, submission: AssignmentSubmission, state: AssignmentState) -> None:
    assignment.revision = submission.revision or assignment.revision
    assignment.finished_at = timezone.now()
    set_assignment_state(assignment, state)


def _parse_scores(queue: Queue, submission: LabelSubmission, swapped: bool) -> dict[int, float | None]:
    criteria = {criterion.key: criterion for criterion in queue.criteria}
    problems = [
        Problem("is required" if key in criteria else "is not a criterion of this queue", field=f"scores.{key}")
        for key in sorted(criteria.keys() ^ submission.scores.keys())
    ]
    if problems:
        raise InputError(problems)
    return {
        criterion.pk: convert_level_to_score(criterion.spec, submission.scores[key], f"scores.{key}", swapped)
        for key, criterion in criteria.items()
    }


def _append_labels(assignment: Assignment, scores: dict[int, float | None], note: str, exposed_ids: set[int]) -> None:
    item = assignment.queue_item.item
    current_labels = get_current_labels(assignment.rater_id, item.pk)
    labels = []
    for criterion_id, score in scores.items():
        previous = current_labels.get(criterion_id)
        same_score = previous is not None and previous.score == score
        if previous and same_score and previous.note == note:
            continue
        labels.append(
            Label(
                item=item,
                criterion_id=criterion_id,
                rater_id=assignment.rater_id,
                state=get_label_state(score),
                score=score,
                note=note,
                # A blind score stays blind if only its note changes.
                blind=previous.blind if previous and same_score else criterion_id not in exposed_ids,
                swapped=assignment.swapped,
            )
        )
    Label._base_manager.bulk_create(labels)  # `objects` would build an unused batch filter
