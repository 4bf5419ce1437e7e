"""Create a generation and its jobs."""

from itertools import count, filterfalse, product
from pathlib import PurePath
from typing import Any

from django.db import transaction

from cases.datasets.versions import DatasetVersionDraft, publish_version
from cases.models import DatasetVersion, Privacy
from cases.runs.storage import RunDetails
from evalcore.errors import ConflictError, InputError, UnavailableError
from model_calls.jobs.handler import CallKey
from model_calls.jobs.heartbeat import format_no_worker_message, get_usable_providers
from model_calls.jobs.pending_calls import describe_privacy_violation
from model_calls.jobs.services import add_pending_calls, create_job, lock_job, resume_job, stop_job
from model_calls.models import JobState, StoppedBy
from model_calls.providers.prices import require_price
from projects.access import Access
from projects.models import Project
from prompts.generation.messages import get_judge_assertions
from prompts.generation.plans import GenerationPlan
from prompts.generation.selectors import get_split_cases
from prompts.library.services import store_prompt
from prompts.models import Generation, get_generation_jobs


def start_generation(access: Access, plan: GenerationPlan) -> Generation:
    _check_judge_model(plan)
    request, version = plan.request, plan.version or _stage_cases(access, plan)
    for model in plan.models:
        if version.dataset.privacy == Privacy.RESTRICTED and (violation := describe_privacy_violation(model)):
            raise InputError(violation)
    case_ids = list(get_split_cases(version, plan.split).filter(erased=False).values_list("id", flat=True))
    if not case_ids:
        raise InputError(f"None of these cases is a {plan.split} case in the dataset {version.dataset.name!r}.")
    details = request.model_dump(include=set(RunDetails.model_fields) - {"name"})
    with transaction.atomic():
        project = access.project.lock()
        name = _choose_run_name(project, request.name, version.dataset.name)
        publish_version(version)
        limits = request.model_dump(include={"concurrency", "budget_usd"})
        job = create_job(project, "generate", plan.model, (), use_cache=request.reuse, **limits)
        generation = project.generations.create(
            job=job,
            dataset_version=version,
            name=name,
            details=details | {"simulated": request.simulated or plan.model.provider == "demo"},
            split=plan.split,
            judge_model=str(plan.judge or ""),
            case_count=len(case_ids),
            size=len(case_ids) * len(plan.prompts) * request.repeats,
            has_uploaded_cases=plan.version is None,
            created_by=access.user,
            **request.model_dump(include={"repeats", "effort", "max_tokens"}),
        )
        steps = {}
        for key, prompt in plan.prompts.items():
            variant = generation.variants.create(key=key, prompt=store_prompt(access, prompt))
            steps[variant.id] = prompt.steps[0].name
        # Added after the variants, whose ids they need, and in case order, so that the matrix fills by row.
        cells = product(case_ids, steps, range(request.repeats))
        add_pending_calls(job, (CallKey(pk, case, repeat, steps[pk]) for case, pk, repeat in cells))
        resume_job(job)
    return generation


def start_assertion_job(generation: Generation) -> None:
    """Queue the `judge` assertions of the generated outputs, with the remainder of the budget."""
    cases = get_split_cases(generation.dataset_version, generation.split).only("assertions")
    assertion_indexes = {case.id: list(get_judge_assertions(case)) for case in cases.iterator()}
    variants = dict(generation.variants.values_list("key", "id"))
    outputs = generation.pending_outputs.filter(error="").order_by("case", "system", "repeat")
    keys = [
        CallKey(variants[system], case, repeat, str(index))
        for system, case, repeat in outputs.values_list("system", "case", "repeat")
        for index in assertion_indexes[case]
    ]
    job = generation.job
    with transaction.atomic():
        lock_job(job)
        if (unjudged := Generation.objects.filter(pk=generation.pk, assertion_job=None)).exists():
            budget = None if job.budget_usd is None else max(round(job.budget_usd - job.used_usd, 9), 0)
            settings: dict[str, Any] = {"concurrency": job.concurrency, "use_cache": job.use_cache}
            assertion_job = create_job(job.project, "answer", generation.judge_model, keys, **settings)
            unjudged.update(assertion_job=assertion_job)
            try:
                resume_job(assertion_job, budget_usd=budget)
            except InputError as error:  # a resume set the budget, and the judge model has no price
                stop_job(assertion_job, StoppedBy.RUN_BUDGET, str(error))


def _check_judge_model(plan: GenerationPlan) -> None:
    """Raise now if the judge model cannot run, because its job starts only after the outputs are paid for."""
    judge = plan.judge
    if judge and plan.request.budget_usd is not None:
        require_price(judge)
    if judge and judge.provider not in (plan.model.provider, "exec", *get_usable_providers()):
        raise UnavailableError(format_no_worker_message(judge))


def _stage_cases(access: Access, plan: GenerationPlan) -> DatasetVersion:
    name = plan.request.dataset or PurePath(plan.request.cases.name if plan.request.cases else "").stem[:200]
    draft = DatasetVersionDraft(access.project, name, plan.all_cases)
    return draft.stage_version(access, "Sent with a generation")


def _choose_run_name(project: Project, requested_name: str | None, dataset: str) -> str:
    def is_taken(name: str) -> bool:
        jobs = get_generation_jobs(project.generations.filter(name=name, ended=False))
        return project.runs.filter(name=name).exists() or jobs.filter(state=JobState.RUNNING).exists()

    if requested_name and is_taken(requested_name):
        raise ConflictError(f"The run {requested_name!r} already exists. Use a new name.")
    first_number = project.generations.filter(dataset_version__dataset__name=dataset).count() + 1
    default_names = (f"{dataset[:180]}-{number}" for number in count(first_number))
    return requested_name or next(filterfalse(is_taken, default_names))
