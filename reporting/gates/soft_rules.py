"""Load the stored evidence for each soft rule, and decide the rule."""

from collections.abc import Iterator

from django.urls import reverse

from calibration.agreement.schemas import JudgeVerdict
from calibration.agreement.selectors import compute_stored_verdict
from calibration.agreement.text_report import describe_planted_effect
from calibration.agreement.verdict import SIMULATED_LABELS_NOTE
from calibration.estimates.paired import ErrorRateLookup
from calibration.estimates.selectors import build_error_rate_lookup, load_estimation_data
from calibration.probes.perturbations import get_planted_effect
from cases.models import Run
from labeling.models import Label, Ruling
from projects.models import Project
from reporting.gates.policy import SoftRule
from reporting.gates.rule_targets import RuleTarget
from reporting.gates.schemas import GateNextStep, RuleResult, build_skipped_result
from reporting.gates.scored_run import ScoredRun
from reporting.gates.soft_decisions import decide_agreement, decide_drop, decide_minimum


def apply_soft_rules(project: Project, targets: list[RuleTarget], run: Run, baseline: Run | None) -> list[RuleResult]:
    # Other criteria and judges improve only a correction by this run's labels, so skip them if it has none.
    labelled = any(model.objects.filter(item__run=run).exists() for model in (Label, Ruling))
    runs = _load_scored_runs(run, [target for target in targets if target.rule.has_score_limits], labelled)
    baselines = _load_scored_runs(
        baseline, [target for target in targets if target.rule.max_drop is not None], labelled
    )
    results = []
    for target in targets:
        rule, version, criterion = target
        verdict = compute_stored_verdict(project, version.id, criterion.id, rule.min_kappa, random_only=True)
        scored_run = runs.get((version.id, criterion.id)) if rule.has_score_limits else None
        get_error_rates = build_error_rate_lookup(project, criterion.id)
        scored_baseline = baselines.get((version.id, criterion.id))
        for result in _decide_rule(rule, verdict, scored_run, scored_baseline, get_error_rates):
            results.append(_annotate_result(result, target, verdict, run, scored_run))
    return results


def _load_scored_runs(
    run: Run | None, targets: list[RuleTarget], load_all_judges: bool
) -> dict[tuple[int, int], ScoredRun]:
    """Return the scores of `run`, keyed by (judge version id, criterion id)."""
    if run is None or not targets:
        return {}
    versions = None if load_all_judges else {target.version.id for target in targets}
    data_by_criterion = load_estimation_data(run, {target.criterion.id for target in targets}, versions)
    outputs = run.item_count + run.outputs.exclude(error="").exclude(side="b").count()
    return {
        (version.id, criterion.id): ScoredRun(
            run.name, outputs, data_by_criterion.get(criterion.id), version.id, run.dataset_version_id
        )
        for _, version, criterion in targets
    }


def _decide_rule(
    rule: SoftRule,
    verdict: JudgeVerdict,
    run: ScoredRun | None,
    baseline: ScoredRun | None,
    get_error_rates: ErrorRateLookup,
) -> Iterator[RuleResult]:
    if run is None:
        yield decide_agreement(rule, verdict)
        return
    if rule.min_score is not None:
        yield decide_minimum(rule, verdict, run)
    if rule.max_drop is not None and baseline:
        yield decide_drop(rule, verdict, run, baseline, get_error_rates)
    elif rule.max_drop is not None:
        yield build_skipped_result("max_drop", rule.max_drop)


def _annotate_result(
    result: RuleResult, target: RuleTarget, verdict: JudgeVerdict, run: Run, scored_run: ScoredRun | None
) -> RuleResult:
    rule, version, criterion = target
    slug, query = run.project.slug, f"?criterion_id={criterion.id}"
    result.advisory, result.criterion, result.kappa = rule.advisory, criterion.key, verdict.kappa
    result.judge = version.judge.name
    result.judge_version, result.judge_version_id = version.number, version.id
    result.agreement_url = reverse("judge-verdict", args=[slug, version.id]) + query
    result.url = reverse("run", args=[slug, run.id]) + f"{query}&version_id={version.id}"
    if verdict.simulated_labels and SIMULATED_LABELS_NOTE not in result.reason:
        result.reason += SIMULATED_LABELS_NOTE
    if version.simulated:
        result.reason += " The judge is simulated."
    result.planted = get_planted_effect(version, criterion)
    if warning := describe_planted_effect(result.planted, criterion.spec.scale):
        result.reason += f" {warning}"
    if scored_run:
        result.scored, result.outputs = scored_run.count, scored_run.outputs
    match result.next_step:
        case GateNextStep(about="judge", labels=None) as step:
            step.url = result.agreement_url
        case GateNextStep(about="judge") as step:
            step.url = reverse("label-more", args=[slug, version.id]) + f"{query}&count={step.labels}"
        case GateNextStep(about="run") as step:
            step.url = reverse("plan-new", args=[slug, run.id]) + f"{query}&labels={step.labels}"
    return result
