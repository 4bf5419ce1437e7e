from django.shortcuts import get_object_or_404
from pydantic import Field
from rest_framework.request import Request

from evalcore.formats.score_sheets import read_rubric
from evalcore.rubric_spec import RubricSpec
from evalcore.schema import Id, InputSchema
from evalcore.tabular.documents import read_spec
from evalweb.environ import IN_PROCESS_ENVIRON_KEY
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from judging import erasure
from judging.consistency import JudgeConsistency, compute_consistency
from judging.lifecycle import cancel_judging, resume_judging
from judging.plans import estimate_cost
from judging.schemas import (
    JudgeCostEstimate,
    JudgeProgress,
    JudgeResponse,
    JudgeRunRequest,
    JudgeVersionResponse,
    ResumeJudgeRunRequest,
)
from judging.selectors import describe_judge, describe_judge_run, describe_version, get_judge_runs
from judging.services import get_judge_versions, plan_judge_run, save_judge, submit_judge_run
from judging.spec import JudgeFile
from judging.versions import set_current_version
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from projects.api.uploads import Upload


class CreateJudgeRequest(InputSchema):
    judge: Upload = Field(description="A judge file. Its `rubric` is a stored rubric's name, or a whole rubric.")
    rubric: Upload | None = Field(None, description="A rubric file, which overrides the judge's `rubric`.")


class JudgeRunQuery(PageQuery):
    run_id: Id | None = None
    version_id: Id | None = None


@define_endpoint(Permission.VIEW)
def list_judges(request: Request, access: Access, query: PageQuery) -> Page[JudgeResponse]:
    """The project's judges."""
    judges = access.project.judges.prefetch_related("versions")
    return paginate_by_cursor(request, query, judges, describe_judge)


@define_endpoint(Permission.SUBMIT, status=201)
def create_judge(access: Access, body: CreateJudgeRequest) -> JudgeVersionResponse:
    """Store a judge, or a new version of one. The same content gives the same version again."""
    spec = read_spec(body.judge, JudgeFile)
    rubric = spec.rubric if isinstance(spec.rubric, str) else RubricSpec.parse(spec.rubric, body.judge.name)
    return describe_version(save_judge(access, spec, read_rubric(body.rubric) if body.rubric else rubric))


@define_endpoint(Permission.EDIT)
def delete_judge(access: Access, judge_id: int) -> None:
    """Delete a judge with all its versions and judgments. Labels stay."""
    erasure.delete_judge(access, get_object_or_404(access.project.judges, pk=judge_id))


@define_endpoint(Permission.VIEW)
def get_judge_version(access: Access, version_id: int) -> JudgeVersionResponse:
    """A version's settings and its full system prompt."""
    return describe_version(get_object_or_404(get_judge_versions(access.project), pk=version_id))


@define_endpoint(Permission.EDIT)
def use_judge_version(access: Access, version_id: int) -> JudgeVersionResponse:
    """Make this the judge's current version."""
    version = get_object_or_404(get_judge_versions(access.project), pk=version_id)
    set_current_version(version)
    return describe_version(version)


@define_endpoint(Permission.VIEW)
def list_judge_runs(request: Request, access: Access, query: JudgeRunQuery) -> Page[JudgeProgress]:
    """Judge runs with their progress, newest first."""
    filters = query.model_dump(include={"run_id", "version_id"}, exclude_none=True)
    return paginate_by_cursor(request, query, get_judge_runs(access).filter(**filters), describe_judge_run)


@define_endpoint(Permission.SUBMIT, status=202)
def start_judge_run(request: Request, access: Access, body: JudgeRunRequest) -> JudgeProgress:
    """Judge the items of a run that have no score from this version.

    A repeated request joins or resumes the unfinished judge run, so no call is billed twice.
    """
    is_local = bool(request.META.get(IN_PROCESS_ENVIRON_KEY))
    return describe_judge_run(submit_judge_run(access, body, is_local))


@define_endpoint(Permission.VIEW)
def estimate_judge_run(access: Access, body: JudgeRunRequest) -> JudgeCostEstimate:
    """Estimate the cost of a judge run without starting it."""
    return estimate_cost(plan_judge_run(access, body), body.in_batches)


@define_endpoint(Permission.VIEW)
def get_judge_run(access: Access, judge_run_id: int) -> JudgeProgress:
    """A judge run's progress, tokens and cost."""
    return describe_judge_run(get_object_or_404(get_judge_runs(access), pk=judge_run_id))


@define_endpoint(Permission.VIEW)
def get_judge_run_consistency(access: Access, judge_run_id: int) -> JudgeConsistency:
    """How often the judge agrees with itself, between repeats and between the two orders of a pair."""
    return compute_consistency(get_object_or_404(get_judge_runs(access), pk=judge_run_id))


@define_endpoint(Permission.SUBMIT)
def cancel_judge_run(access: Access, judge_run_id: int) -> JudgeProgress:
    """Start no more calls. Those in flight are still stored, and the run can be resumed."""
    judge_run = get_object_or_404(get_judge_runs(access), pk=judge_run_id)
    cancel_judging(judge_run)
    return describe_judge_run(judge_run)


@define_endpoint(Permission.SUBMIT, status=202)
def resume_judge_run(access: Access, judge_run_id: int, body: ResumeJudgeRunRequest) -> JudgeProgress:
    """Resume the pending calls and, with `retry_errors`, retry the failed ones."""
    judge_run = get_object_or_404(get_judge_runs(access), pk=judge_run_id)
    resume_judging(judge_run, **body.model_dump(exclude_unset=True))
    return describe_judge_run(judge_run)
