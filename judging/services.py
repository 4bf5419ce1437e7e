"""Operations shared by pages and the API: save a judge, and submit a judge run."""

from django.db import transaction
from django.db.models import F, Q, QuerySet

from evalcore.errors import InputError, NotFoundError, Problem
from evalcore.rubric_spec import RubricSpec
from judging.lifecycle import start_judging
from judging.models import JudgeRun, JudgeVersion
from judging.plans import JudgeRunPlan
from judging.schemas import JudgeRunRequest
from judging.spec import JudgeSpec
from judging.versions import store_judge
from model_calls.providers.registry import check_runnable
from projects.access import Access, Permission
from projects.models import Project
from rubrics.models import RubricVersion
from rubrics.services import store_rubric


def get_judge_versions(project: Project) -> QuerySet[JudgeVersion]:
    versions = JudgeVersion.objects.filter(judge__project=project)
    return versions.select_related("judge", "rubric_version__rubric")


@transaction.atomic
def save_judge(access: Access, spec: JudgeSpec, rubric: RubricSpec | str) -> JudgeVersion:
    """`rubric` may be a stored rubric's name. Without edit permission, an existing judge keeps its current version."""
    project = access.project
    is_new = not project.judges.filter(name=spec.name).exists()
    can_edit = access.has_permission(Permission.EDIT)
    if isinstance(rubric, str):
        rubric_version = _get_rubric_version(project, rubric)
    else:
        rubric_version = store_rubric(project, rubric, can_edit)
    return store_judge(project, spec, rubric_version, current=is_new or can_edit)


def plan_judge_run(access: Access, run_request: JudgeRunRequest) -> JudgeRunPlan:
    run = access.project.runs.filter(name=run_request.run).first()
    if run is None:
        raise NotFoundError(f"There is no run named {run_request.run!r} in this project.")
    version = _resolve_version(access.project, run_request.judge, run_request.version_id)
    return JudgeRunPlan(version, run, run_request.item_ids)


def submit_judge_run(access: Access, run_request: JudgeRunRequest, is_local: bool = False) -> JudgeRun:
    plan = plan_judge_run(access, run_request)
    check_runnable([member.model for member in plan.members], is_local)
    return start_judging(
        plan.version,
        plan.run,
        plan.item_ids,
        use_batches=run_request.in_batches,
        concurrency=run_request.concurrency,
        budget_usd=run_request.budget_usd,
        user=access.user,
    )


def _resolve_version(project: Project, name: str | None, version_id: int | None) -> JudgeVersion:
    if (name is None) == (version_id is None):
        raise InputError(Problem("give a judge's name or a version_id, but not both", field="judge"))
    condition = Q(pk=version_id) if version_id else Q(judge__name=name, judge__current=F("pk"))
    version = get_judge_versions(project).filter(condition).first()
    if version is None:
        raise NotFoundError(f"There is no judge {name or version_id!r} in this project.")
    return version


def _get_rubric_version(project: Project, name: str) -> RubricVersion:
    rubric = project.rubrics.filter(name=name).first()
    if rubric is None or rubric.current is None:
        message = f"there is no rubric named {name!r} in this project; a rubric's file must be sent too, as rubric"
        raise InputError(Problem(message, field="rubric"))
    return rubric.current
