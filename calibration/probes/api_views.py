from calibration.agreement.query_scope import AgreementScope, get_judge_version
from calibration.probes.perturbations import ProbeReport, ProbeRequest, build_probe_report, start_probe
from judging.selectors import JudgeProgress, describe_judge_run
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


@define_endpoint(Permission.VIEW)
def get_probes(access: Access, query: AgreementScope, version_id: int) -> ProbeReport:
    """The judge's biases, each an effect size with its interval."""
    return build_probe_report(access, get_judge_version(access.project, version_id), query)


@define_endpoint(Permission.SUBMIT, status=202)
def run_probe(access: Access, body: ProbeRequest, version_id: int) -> JudgeProgress:
    """Judge perturbed copies of a sample of outputs. The calls are paid for."""
    return describe_judge_run(start_probe(access, get_judge_version(access.project, version_id), body))
