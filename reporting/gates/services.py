"""Apply a policy to a stored run, store the result, and build its report."""

from collections.abc import Callable, Collection

from django.urls import reverse

from cases.models import Privacy, Run
from evalcore.schema import compute_digest
from projects.access import Access
from reporting.gates.baselines import BaselineChoice, explain_missing_baseline, find_baseline
from reporting.gates.hard_rules import apply_hard_rules, require_checks
from reporting.gates.policy import GatePolicy
from reporting.gates.rule_targets import RuleTarget, resolve_rule_targets
from reporting.gates.schemas import (
    GateOutcome,
    GatePlan,
    GateReport,
    RequiredJudgeRun,
    RuleResult,
    combine_outcomes,
    get_exit_code,
)
from reporting.models import GateResult

# Deferred, so that server startup does not import NumPy.
lazy from reporting.gates.soft_rules import apply_soft_rules


def _resolve_gate_inputs(
    run: Run, policy: GatePolicy, choice: BaselineChoice, version_ids: Collection[int]
) -> tuple[Run | None, list[RuleTarget]]:
    baseline = find_baseline(run, choice)
    if not (choice.baseline or choice.baseline_branch):
        policy.require_baseline_independent_rule()
    if policy.hard:
        require_checks(run)
    return baseline, resolve_rule_targets(run.project, policy.soft, run, version_ids)


def build_gate_plan(run: Run, policy: GatePolicy, choice: BaselineChoice, version_ids: Collection[int]) -> GatePlan:
    """List the required judge runs. Raise the same input errors as `evaluate_gate`, before any model call."""
    baseline, targets = _resolve_gate_inputs(run, policy, choice, version_ids)
    targets = [target for target in targets if not target.version.imported]  # an imported judge has no model
    pairs = [(run.name, version.id) for rule, version, _ in targets if rule.has_score_limits]
    if baseline:
        pairs += [(baseline.name, version.id) for rule, version, _ in targets if rule.max_drop is not None]
    judge_runs = [RequiredJudgeRun(run=name, version_id=pk) for name, pk in dict.fromkeys(pairs)]
    return GatePlan(baseline=baseline.name if baseline else None, judgings=judge_runs)


def evaluate_gate(
    access: Access, run: Run, policy: GatePolicy, choice: BaselineChoice, version_ids: Collection[int] = ()
) -> GateResult:
    """Apply `policy` to `run`. The same policy and evidence return the existing result."""
    baseline, targets = _resolve_gate_inputs(run, policy, choice, version_ids)
    hard = apply_hard_rules(access, policy.hard, run, baseline) if policy.hard else []
    soft = apply_soft_rules(access.project, targets, run, baseline) if targets else []
    for result in hard + soft:
        if result.outcome is GateOutcome.SKIPPED:
            result.reason += f" {explain_missing_baseline(run, choice)}"
    content = {
        "policy": policy.model_dump(mode="json", exclude_unset=True),
        "hard": [result.model_dump(mode="json") for result in hard],
        "soft": [result.model_dump(mode="json") for result in soft],
    }
    details = {
        "baseline": baseline,
        "baseline_name": baseline.name if baseline else "",
        "outcome": combine_outcomes(hard + soft),
        "created_by": access.user,
    }
    digest = compute_digest([run.id, baseline and baseline.id, content])
    return access.project.gate_results.get_or_create(digest=digest, run=run, defaults=content | details)[0]


def build_gate_report(gate_result: GateResult, build_url: Callable[[str], str] = str) -> GateReport:
    """`build_url` converts each path in the report to a URL."""
    hard = [RuleResult.model_validate(result) for result in gate_result.hard]
    soft = [RuleResult.model_validate(result) for result in gate_result.soft]
    _describe_examples(gate_result.run, hard)
    for result in hard:
        if result.rule == "max_regressions" and gate_result.baseline_id is None:
            result.url = None  # the comparison page needs the baseline, which was deleted
    for result in soft:
        result.agreement_url = result.agreement_url and build_url(result.agreement_url)
    for part in (*hard, *soft, *(result.next_step for result in soft)):
        if part and part.url:
            part.url = build_url(part.url)
    on_inconclusive = GatePolicy.model_validate(gate_result.policy).on_inconclusive
    outcome = combine_outcomes(hard + soft)
    return GateReport(
        id=gate_result.id,
        created_at=gate_result.created_at,
        run=gate_result.run.name,
        baseline=gate_result.baseline_name or None,
        outcome=outcome,
        on_inconclusive=on_inconclusive,
        exit_code=get_exit_code(outcome, on_inconclusive),
        hard=hard,
        soft=soft,
        url=build_url(reverse("gate", args=[gate_result.project.slug, gate_result.id])),
    )


def _describe_examples(run: Run, results: list[RuleResult]) -> None:
    """Read the examples' text from the current outputs, so that erased text stays erased."""
    output_ids = [example.id for result in results for example in result.examples]
    rows = run.outputs.filter(id__in=output_ids).values_list("id", "key", "case__key", "checks")
    outputs = {pk: (key or case, checks) for pk, key, case, checks in rows}
    # A check's detail can quote the output, and reports are posted to build logs and pull requests.
    can_quote = bool(output_ids) and run.dataset_version.dataset.privacy != Privacy.RESTRICTED
    for result in results:
        result.examples = [example for example in result.examples if example.id in outputs]
        for example in result.examples:
            example.output_id, checks = outputs[example.id]
            failed = [(name, detail) for name, passed, detail in checks if passed is False]
            example.detail = "; ".join(f"{name}: {detail}" if can_quote and detail else name for name, detail in failed)
