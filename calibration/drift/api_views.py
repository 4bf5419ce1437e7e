from calibration.agreement.query_scope import CriterionQuery, get_judge_version, get_version_criterion
from calibration.drift import services
from judging.selectors import JudgeProgress, describe_judge_run
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


@define_endpoint(Permission.VIEW)
def get_drift(access: Access, query: CriterionQuery, version_id: int) -> services.DriftHistory:
    """The result of each drift check on the fixed set of labelled items."""
    version = get_judge_version(access.project, version_id)
    return services.build_drift_history(version, get_version_criterion(version, query.criterion_id))


@define_endpoint(Permission.SUBMIT, status=202)
def check_drift(access: Access, version_id: int) -> JudgeProgress:
    """Judge the fixed set again, bypassing the cache. The calls are paid for."""
    version = get_judge_version(access.project, version_id)
    return describe_judge_run(services.start_drift_check(version, access.user))


@define_endpoint(Permission.EDIT, status=204)
def schedule_drift_checks(access: Access, body: services.DriftSchedule, version_id: int) -> None:
    """Run a drift check every `every_days` days. Null removes the schedule."""
    services.set_drift_schedule(get_judge_version(access.project, version_id), access.user, body)
