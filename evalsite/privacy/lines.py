"""Line-level erasure of text that belongs to no case but may quote one: judges, prompts, reviews and jobs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.db import transaction

from calibration.evidence.tuning import record_quoted_items
from evalcore.schema import compute_digest
from evalsite.privacy.inventory import ERASED
from judging.erasure import erase_from_version
from judging.models import JudgeVersion
from model_calls.jobs.deletion import discard_jobs, erase_calls, purge_discarded_jobs
from model_calls.models import Call, Job
from projects.models import Project
from prompts.models import PromptVersion

EXAMPLE_TEXT_KEYS = ("output", "output_b", "input", "reason")
STEP_TEXT_KEYS = ("system", "template")

# For each stripped line, descriptions of where it is stored.
type LineLocations = dict[str, set[str]]


def hash_line(line: str) -> str:
    return compute_digest(line)[:16]


def collect_lines(project: Project) -> LineLocations:
    """Return the lines of the project's judges, prompt reviews and jobs' failure messages."""
    lines: LineLocations = defaultdict(set)

    def add_lines(location: str, value: Any) -> None:
        for line in _split_lines(value):
            lines[line].add(location)

    for version in JudgeVersion.objects.filter(judge__project=project).select_related("judge"):
        add_lines(f"prompt of the judge {version}", version.prompt)
        add_lines(f"guidance of the judge {version}", version.guidance)
        add_lines(f"worked example of the judge {version}", list(map(_get_example_texts, version.examples)))
    for review in project.reviews.all():
        add_lines(f"prompt review {review.pk}", review.suites)
    for job_id, reason in project.jobs.exclude(reason="").values_list("pk", "reason"):
        add_lines(f"failure message of job {job_id}", reason)
    return lines


def collect_prompt_lines(project: Project) -> LineLocations:
    """Return the lines of the prompts that generate outputs."""
    lines: LineLocations = defaultdict(set)
    for prompt in project.prompt_versions.all():
        for line in _split_lines(_get_step_texts(prompt)):
            lines[line].add(f"prompt {prompt.name} v{prompt.number}")
    return lines


def erase_lines_by_hash(project: Project, hashes: Iterable[str]) -> None:
    stored = {hash_line(line): line for line in (*collect_lines(project), *collect_prompt_lines(project))}
    erase_lines(project, {stored[line_hash] for line_hash in hashes if line_hash in stored})


def erase_lines(project: Project, lines: set[str]) -> int:
    """Remove `lines` wherever they are stored, with the requests that carried them. Return the change count."""
    if not lines:
        return 0
    record_quoted_items(project)
    with transaction.atomic():
        versions = JudgeVersion.objects.filter(judge__project=project)
        change_count = sum(_erase_from_judge(version, lines) for version in versions)
        change_count += sum(_erase_from_prompt(prompt, lines) for prompt in project.prompt_versions.all())
        for job_id, reason in project.jobs.exclude(reason="").values_list("pk", "reason"):
            if has_any_line(reason, lines):
                change_count += Job.objects.filter(pk=job_id).update(reason=ERASED)
        # No statistic uses a review, so it is deleted entirely.
        job_ids = [review.job_id for review in project.reviews.all() if has_any_line(review.suites, lines)]
        discard_jobs(Job.objects.filter(pk__in=job_ids))
        project.reviews.filter(job__in=job_ids).delete()
    purge_discarded_jobs()
    return change_count + len(job_ids)


def _erase_from_judge(version: JudgeVersion, lines: set[str]) -> bool:
    examples = [each for each in version.examples if not has_any_line(_get_example_texts(each), lines)]
    if examples == version.examples and not has_any_line([version.prompt, version.guidance], lines):
        return False
    version.prompt = remove_lines(version.prompt, lines)
    erase_from_version(version, examples, remove_lines(version.guidance, lines))
    return True


def _erase_from_prompt(prompt: PromptVersion, lines: set[str]) -> bool:
    if not has_any_line(_get_step_texts(prompt), lines):
        return False
    for step in prompt.content["steps"]:
        step |= {key: remove_lines(step[key], lines) or ERASED for key in STEP_TEXT_KEYS if step.get(key)}
    # Its content is no longer what was hashed, so the same file sent again must make a new version.
    prompt.digest = compute_digest([prompt.digest, ERASED])
    prompt.save(update_fields=["content", "digest"])
    erase_calls(Call.objects.filter(job__generation__variants__prompt=prompt))
    return True


def _get_example_texts(example: dict[str, Any]) -> list[str | None]:
    return [example.get(key) for key in EXAMPLE_TEXT_KEYS]


def _get_step_texts(prompt: PromptVersion) -> list[str | None]:
    return [step.get(key) for step in prompt.content["steps"] for key in STEP_TEXT_KEYS]


def _split_lines(value: Any) -> Iterator[str]:
    """Yield the non-empty, stripped lines of every string in a JSON value."""
    if isinstance(value, str):
        yield from filter(None, map(str.strip, value.splitlines()))
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _split_lines(child)


def has_any_line(value: Any, lines: set[str]) -> bool:
    return not lines.isdisjoint(_split_lines(value))


def remove_lines(text: str, lines: set[str]) -> str:
    return "\n".join(line for line in text.splitlines() if line.strip() not in lines)
