"""Evaluate hard rules. Checks are deterministic, so these rules compare exact counts."""

from django.db.models import QuerySet
from django.urls import reverse

from cases.models import Case, Output, Run, Split
from cases.regressions.comparison import ChangedCell
from cases.regressions.selectors import compare_runs
from evalcore.errors import InputError, Problem
from evalcore.formats.score_sheets.rows import NOT_APPLICABLE, SCORED
from evalcore.formatting import format_count
from evalcore.rubric_spec import normalize_name
from evalcore.stats.interval import IntervalEstimate
from evalcore.tabular.problems import format_value_list
from judging.models import Judgment
from projects.access import Access
from prompts.generation.messages import get_judge_assertions
from prompts.models import AssertionResult, Generation
from reporting.gates.baselines import count_absent_outputs
from reporting.gates.policy import HardRules
from reporting.gates.schemas import FailedOutputExample, GateNextStep, GateOutcome, RuleResult, build_skipped_result

MAX_EXAMPLES = 20
_NEXT_STEP = GateNextStep(
    text="Judge the run on a rubric whose question is the assertion's text, generate it with `evalsite run`, "
    "or remove the assertion from the case.",
    about="other",
)


def require_checks(run: Run) -> None:
    if not run.totals["total"]:
        raise InputError(Problem(f"the cases of {run.name!r} have no checks, so a hard rule cannot fail", field="hard"))


def apply_hard_rules(access: Access, rules: HardRules, run: Run, baseline: Run | None) -> list[RuleResult]:
    results = []
    if rules.min_pass_rate is not None:
        results.append(_apply_min_pass_rate(rules.min_pass_rate, run))
    if (limit := rules.max_regressions) is not None and baseline:
        results.append(_apply_max_regressions(access, limit, run, baseline))
    elif limit is not None:
        results.append(build_skipped_result("max_regressions", limit))
    for result in results:
        result.advisory = rules.advisory
    return apply_unrun_assertions(run, results)


def _apply_min_pass_rate(minimum: float, run: Run) -> RuleResult:
    passed, total, unchecked = (run.totals[name] for name in ("passed", "total", "unchecked"))
    is_met = passed / total >= minimum
    # Show more digits near `minimum`, so that a failing rate is not rounded up to it.
    share = round(100 * passed / total, 1 if abs(passed / total - minimum) > 0.001 else 4)
    comparison = "meets" if is_met else "is below"
    reason = f"{passed:,} of {total:,} outputs passed ({share:g}%), which {comparison} {minimum * 100:g}%."
    return RuleResult(
        rule="min_pass_rate",
        threshold=minimum,
        outcome=GateOutcome.PASS if is_met else GateOutcome.FAIL,
        reason=reason + (f" {unchecked:,} more have no checks." if unchecked else ""),
        figure=IntervalEstimate(**run.totals["pass_rate"]),
        count=total - passed,
        url=reverse("run", args=[run.project.slug, run.id]) + "?result=failed",
        examples=[] if is_met else _collect_examples(run.outputs.all()),
    )


def _apply_max_regressions(access: Access, limit: int, run: Run, baseline: Run) -> RuleResult:
    changes = compare_runs(access, baseline, run)
    if not changes.compared:
        message = f"{baseline.name!r} and {run.name!r} have no checked case in common, so nothing can regress"
        raise InputError(Problem(message, field="baseline"))
    count = len(changes.regressed)
    other_counts = ", ".join(
        f"{number:,} {kind}" for kind, number in changes.counts.items() if number and kind != "regressed"
    )
    absent, removed = count_absent_outputs(baseline), _get_dev_case_keys(baseline, changes.removed)
    lost_systems = sorted({cell["system"] for cell in changes.regressed} - {"", *run.systems})
    example_cells = {(cell["case_id"], cell["system"]) for cell in changes.regressed[:MAX_EXAMPLES]}
    outputs = run.outputs.filter(case__key__in={case for case, _ in example_cells})
    outputs = outputs.filter(system__in={"", *(system for _, system in example_cells)})
    absent_note = f" The baseline lacks {format_count(absent, 'output')}, which could not regress."
    return RuleResult(
        rule="max_regressions",
        threshold=limit,
        outcome=GateOutcome.PASS if count <= limit else GateOutcome.FAIL,
        reason=f"{count:,} of {changes.compared:,} cases regressed since {baseline.name}; the limit is {limit:,}."
        + (f" Also: {other_counts}." if other_counts else "")
        + (f" No output at all from: {format_value_list(lost_systems)}." if lost_systems else "")
        + (f" Removed: {format_value_list(removed)}." if removed else "")
        + (absent_note if absent else ""),
        figure=changes.paired.difference,
        count=count,
        url=reverse("changes", args=[run.project.slug, run.id]) + f"?baseline_id={baseline.id}",
        examples=_collect_examples(outputs),
    )


def _get_dev_case_keys(run: Run, cells: list[ChangedCell]) -> list[str]:
    """Return the keys of the dev cases in `cells`. Reports list removed cases, since removal can hide a failure."""
    case_keys = [cell["case_id"] for cell in cells[:MAX_EXAMPLES]]
    cases = run.outputs.filter(case__key__in=case_keys, case__split=Split.DEV)
    return sorted(set(cases.values_list("case__key", flat=True)))


def _collect_examples(outputs: QuerySet[Output]) -> list[FailedOutputExample]:
    """Return failed dev outputs only: everyone who can see the build sees the result."""
    failed = outputs.filter(passed=False, case__split=Split.DEV).order_by("id")
    return [FailedOutputExample(id=pk) for pk in failed.values_list("id", flat=True)[:MAX_EXAMPLES]]


def apply_unrun_assertions(run: Run, results: list[RuleResult]) -> list[RuleResult]:
    """Return `results` with each pass made inconclusive if any `judge` assertion of `run` was not run."""
    if not (count := count_items_with_unrun_assertions(run)):
        return results
    for result in results:
        result.reason += f" A judge assertion was never run on {format_count(count, 'output')}."
        if result.outcome is GateOutcome.PASS:
            result.outcome, result.next_step = GateOutcome.INCONCLUSIVE, _NEXT_STEP
    return results


def count_items_with_unrun_assertions(run: Run) -> int:
    """An assertion was run if the generation got an answer, or the item has a score on the same question."""
    if not any(tally["not_run"] for tally in run.totals["checks"]):
        return 0
    if generation := Generation.objects.filter(run=run).exclude(judge_model="").first():
        unanswered = AssertionResult.objects.filter(variant__generation=generation, yes=None)
        return unanswered.values("variant", "case", "repeat").distinct().count()
    cases = Case.objects.filter(entries__version=run.dataset_version_id).only("assertions")
    case_questions = {
        case.pk: set(map(normalize_name, get_judge_assertions(case).values())) for case in cases.iterator()
    }
    all_questions = set().union(*case_questions.values())
    judged_items: dict[str, set[int]] = {}
    for criterion in run.project.criteria.all():
        if (question := normalize_name(criterion.spec.question)) in all_questions:
            judgments = Judgment.objects.filter(item__run=run, criterion=criterion, state__in=(SCORED, NOT_APPLICABLE))
            judged_items.setdefault(question, set()).update(judgments.values_list("item", flat=True))
    return sum(
        any(item_id not in judged_items.get(question, ()) for question in case_questions[case_id])
        for item_id, case_id in run.items.values_list("pk", "case").iterator()
    )
