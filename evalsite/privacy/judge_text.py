"""Erase judges' worked examples, which copy outputs, and guidance that quotes or was drafted from erased text."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from calibration.models import JudgeProposal
from cases.checks.grading import join_title_and_body
from cases.models import Case, Output
from evalsite.privacy.lines import collect_lines, collect_prompt_lines, erase_lines, has_any_line, remove_lines
from evalsite.privacy.quotations import MAX_DISTINCTIVE_CASE_COUNT, MIN_DISTINCTIVE_LENGTH, find_quoting_lines
from judging.erasure import erase_from_version
from judging.models import JudgeVersion
from projects.models import Project

type ExampleDict = dict[str, Any]


def erase_examples(project: Project, outputs: QuerySet[Output], cases: QuerySet[Case]) -> int:
    """Erase examples copied from `outputs` or `cases`. Call it before blanking: pasted examples match only by text."""
    versions = JudgeVersion.objects.filter(judge__project=project)
    examples = [example for version in versions for example in version.examples]
    texts = {text for example in examples for text in _get_identifying_texts(example)}
    sources = {example["source_case"] for example in examples}
    erased_values: set[str | int | None] = {
        *outputs.filter(text__in=texts).values_list("text", flat=True),
        *outputs.filter(body__in=texts).values_list("body", flat=True),
        *cases.filter(input__in=texts).values_list("input", flat=True),
        *cases.filter(reference__in=texts).values_list("reference", flat=True),
        *cases.filter(pk__in=sources).values_list("pk", flat=True),
    }
    change_count = 0
    for version in versions:
        remaining = [
            example
            for example in version.examples
            if erased_values.isdisjoint([example["source_case"], *_get_identifying_texts(example)])
        ]
        if remaining != version.examples:
            erase_from_version(version, remaining, version.guidance)
            change_count += 1
    return change_count


def erase_examples_from_cases(project: Project, cases: QuerySet[Case]) -> None:
    """Erase only the examples whose `source_case` is among `cases`."""
    for version in JudgeVersion.objects.filter(judge__project=project):
        sources = [example["source_case"] for example in version.examples]
        if source_ids := set(cases.filter(pk__in=sources).values_list("pk", flat=True)):
            remaining = [example for example in version.examples if example["source_case"] not in source_ids]
            erase_from_version(version, remaining, version.guidance)


def _get_identifying_texts(example: ExampleDict) -> Iterable[str]:
    for text in (example["output"], example["output_b"] or "", example["input"]):
        if len(text) >= MIN_DISTINCTIVE_LENGTH or (text and example["source_case"]):
            yield text
        # Examples hold notifications in the judge's prompt format, which differs from the stored format.
        if parts := re.fullmatch(r"Title: (.*?)\nBody: (.*)", text, re.DOTALL):
            yield join_title_and_body(*parts.groups())


def erase_quotations(project: Project, outputs: QuerySet[Output], cases: QuerySet[Case]) -> int:
    """Erase the lines that quote `outputs` or `cases`, and return the number of changes."""
    return erase_lines(project, find_quotations(project, outputs, cases))


def find_quotations(
    project: Project,
    outputs: QuerySet[Output],
    cases: QuerySet[Case],
    max_case_count: float = MAX_DISTINCTIVE_CASE_COUNT,
) -> set[str]:
    lines = find_quoting_lines(project, collect_lines(project), outputs, cases, max_case_count)
    # An output that shares words with a generating prompt probably took them from it, so only cases count.
    prompt_lines = find_quoting_lines(
        project, collect_prompt_lines(project), outputs, cases, max_case_count, cases_only=True
    )
    return lines | prompt_lines


def erase_drafts(project: Project, should_erase: Callable[[JudgeProposal], bool]) -> int:
    """Erase the lines drafted by proposals that match `should_erase` from every later version of any judge."""
    versions = JudgeVersion.objects.filter(judge__project=project)
    proposals = project.judgeproposals.select_related("base", "version", "criterion")
    return sum(
        _erase_guidance_lines(versions.filter(created_at__gte=proposal.created_at), lines)
        for proposal in proposals
        if (lines := _get_drafted_lines(proposal)) and should_erase(proposal)
    )


def _get_drafted_lines(proposal: JudgeProposal) -> set[str]:
    if proposal.version is None:
        return set()
    added, inherited = (
        set(map(str.strip, version.guidance.splitlines())) for version in (proposal.version, proposal.base)
    )
    return added - inherited - {"", proposal.heading}


@transaction.atomic
def _erase_guidance_lines(versions: QuerySet[JudgeVersion], lines: set[str]) -> int:
    change_count = 0
    for version in versions.exclude(guidance=""):
        if has_any_line(version.guidance, lines):
            erase_from_version(version, version.examples, remove_lines(version.guidance, lines))
            change_count += 1
    return change_count
