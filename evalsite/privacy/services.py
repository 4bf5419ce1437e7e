"""Erase one case on request."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from pydantic import Field

from cases.models import Case, Output
from evalcore.errors import ConflictError, InputError, NotFoundError, Problem
from evalcore.schema import Id, InputSchema, ResponseSchema
from evalsite.backup.copy_erasure import erase_from_safety_copies
from evalsite.privacy.judge_text import find_quotations
from evalsite.privacy.lines import collect_lines, collect_prompt_lines, erase_lines, hash_line
from evalsite.privacy.matching import CASE_ID_PREFIX, PossibleMatch, find_matches, list_possible_matches
from evalsite.privacy.redaction import erase_stored_responses, scrub_cases, scrub_outputs, truncate_wal
from labeling.queues.services import withdraw_erased_items
from projects.access import Access
from projects.audit import record_audit_event
from projects.models import Project


class ErasureRequest(InputSchema):
    dataset_id: Id
    case: str = Field(min_length=1, max_length=200, description="The case's id, as in the cases file.")
    confirm: str = Field("", description="The case's id again, since this cannot be undone.")
    also: list[str] = Field([], max_length=200, description="Ids of `possible_matches` to erase as well.")


class ErasureSummary(ResponseSchema):
    case: str
    datasets: list[str]
    outputs: int
    copies: list[str] = Field(description="Other ids of cases that are erased with it.")
    possible_matches: list[PossibleMatch] = Field(
        description="Text that may be a paraphrase of it. It is not erased unless it is named in `also`."
    )


class ErasurePlan(NamedTuple):
    summary: ErasureSummary
    cases: QuerySet[Case]
    output_ids: set[int]  # copied outputs of cases that are not erased
    lines: set[str]


def _find_case_copies(project: Project, request: ErasureRequest) -> QuerySet[Case]:
    """Return every version of the requested case, and its copies in other datasets or saved as failures."""
    cases = Case.objects.filter(dataset__project=project)
    named = Q(dataset_id=request.dataset_id, key=request.case)
    tasks = set(cases.filter(named).values_list("task_digest", flat=True))
    if not tasks:
        raise NotFoundError(f"Dataset {request.dataset_id} has no case with the id {request.case!r}.")
    same_name = Q(key=request.case) | Q(key__startswith=f"{request.case[:170]}-failure-")
    ids = cases.filter(named | (same_name & Q(task_digest__in=tasks - {""}))).values_list("pk", flat=True)
    return Case.objects.filter(pk__in=list(ids))


def _plan_erasure(project: Project, request: ErasureRequest) -> ErasurePlan:
    named = _find_case_copies(project, request)
    matches = find_matches(project, named)
    stored_lines = collect_lines(project) | collect_prompt_lines(project)
    selected_cases, selected_lines = _resolve_selection(project, request.also, stored_lines)
    matches.case_ids |= selected_cases
    cases = Case.objects.filter(pk__in=[*named.values_list("pk", flat=True), *matches.case_ids])
    outputs = Output.objects.filter(Q(case__in=cases) | Q(pk__in=matches.output_ids))
    lines = selected_lines | find_quotations(project, outputs, cases, max_case_count=math.inf)
    other_lines = {line: locations for line, locations in stored_lines.items() if line not in lines}
    summary = ErasureSummary(
        case=request.case,
        datasets=sorted(set(cases.values_list("dataset__name", flat=True))),
        outputs=outputs.count(),
        copies=sorted(set(cases.values_list("key", flat=True)) - {request.case}),
        possible_matches=list_possible_matches(project, matches, other_lines),
    )
    return ErasurePlan(summary, cases, matches.output_ids, lines)


def _resolve_selection(
    project: Project, match_ids: list[str], stored_lines: Iterable[str]
) -> tuple[set[int], set[str]]:
    """Return the case ids, with those of their other wordings, and the lines that `match_ids` name."""
    lines_by_hash = {hash_line(line): line for line in stored_lines}
    project_cases = Case.objects.filter(dataset__project=project)
    case_ids, lines = set[int](), set[str]()
    for index, match_id in enumerate(match_ids):
        parsed = re.fullmatch(rf"{CASE_ID_PREFIX}([0-9]{{1,18}})", match_id)
        if parsed and (case := project_cases.filter(pk=parsed[1]).first()):
            copies = _find_case_copies(project, ErasureRequest(dataset_id=case.dataset_id, case=case.key))
            case_ids.update(copies.values_list("pk", flat=True))
        elif match_id in lines_by_hash:
            lines.add(lines_by_hash[match_id])
        else:
            raise InputError(Problem(f"{match_id!r} matches no stored text in this project", field=f"also.{index}"))
    return case_ids, lines


def preview_erasure(project: Project, request: ErasureRequest) -> ErasureSummary:
    return _plan_erasure(project, request).summary


def erase_case(access: Access, request: ErasureRequest) -> ErasureSummary:
    project, plan = access.project, _plan_erasure(access.project, request)
    if request.confirm.strip() != request.case.strip():
        raise ConflictError(f"Erasure cannot be undone. To proceed, give {request.case!r} as the confirmation.")
    # Mark the cases first, so that `apply_retention` completes the erasure if this process dies.
    with transaction.atomic():
        plan.cases.update(erased=True)
        record_audit_event(access, "case.erased", f"{request.case} in {', '.join(plan.summary.datasets)}")
        if erase_lines(project, plan.lines):
            record_audit_event(
                access, "lines.erased", " ".join(sorted(map(hash_line, plan.lines)))
            )  # a restore reads these
        scrub_outputs(project, plan.output_ids)
    scrub_cases(project, plan.cases)
    erase_stored_responses(project)
    withdraw_erased_items(project)
    truncate_wal()
    transaction.on_commit(erase_from_safety_copies)
    return plan.summary
