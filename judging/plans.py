"""Plan the calls of a judge run, and estimate their cost."""

import math
import random
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from django.db.models import F, Max, Min, QuerySet

from cases.models import Item, Run
from evalcore.errors import InputError
from evalcore.formats.score_sheets.rows import SCORED
from evalcore.schema import compute_digest
from judging.inputs import build_shared_request_fields, load_judge_inputs
from judging.job_handler import has_restricted_cases
from judging.models import JudgeVersion, Judgment
from judging.prompt import build_user_prompt
from judging.schemas import JudgeCostEstimate
from judging.storage import select_criteria
from judging.versions import has_explicit_max_tokens
from model_calls.jobs.budget import get_daily_spend
from model_calls.jobs.handler import CallKey
from model_calls.jobs.pending_calls import describe_privacy_violation
from model_calls.models import Job
from model_calls.providers.prices import CostForecast, forecast_cost, load_price_table, sum_costs
from model_calls.providers.reasoning import estimate_reasoning_tokens
from model_calls.providers.registry import ModelName
from model_calls.providers.types import ModelRequest

MAX_CALLS = 5_000_000
MAX_SELECTED_ITEMS = 20_000
_ESTIMATE_SAMPLE_SIZE = 200
_TOKENS_PER_JUDGMENT = 70


@dataclass
class JudgeRunPlan:
    """A judge version and the items to judge: all of `run`, or `item_ids` from any runs."""

    version: JudgeVersion
    run: Run | None = None
    item_ids: list[int] | None = None

    def validate_inputs(self) -> None:
        version = self.version
        if version.imported:
            raise InputError(f"{version} has only imported scores. It has no model to call.")
        if version.erased:
            raise InputError(
                f"{version} has lost worked examples or guidance to an erasure, so it is no longer the judge "
                "that was measured. Save the judge again, and check the new version's agreement."
            )
        if self.item_ids is not None:
            self._validate_item_ids(self.item_ids)
        if not self.criteria:
            run_content, quantifier = ("pairs of outputs", "no") if self.pairs else ("single outputs", "only")
            name = version.rubric_version.spec.name
            raise InputError(
                f"The run contains {run_content}, but the rubric {name} has {quantifier} pairwise criteria."
            )
        if self.calls_per_member > MAX_CALLS:
            raise InputError(f"{self.calls_per_member:,} calls exceed the limit of {MAX_CALLS:,}. Use fewer repeats.")
        for member in self.members:
            violation = describe_privacy_violation(ModelName.parse(member.model))
            if violation and has_restricted_cases(member, self.items.values("case_id")):
                raise InputError(violation)

    def _validate_item_ids(self, item_ids: list[int]) -> None:
        if len(item_ids) > MAX_SELECTED_ITEMS:
            raise InputError(f"Choose at most {MAX_SELECTED_ITEMS:,} items, or judge the whole run.")
        if self._requested_items.count() < len(set(item_ids)):
            raise InputError("item_ids includes items that are not in this project or run.")
        if self.pairs and self.items.filter(output_b=None).exists():
            raise InputError("Judge single outputs and pairs separately.")

    @property
    def _requested_items(self) -> QuerySet[Item]:
        items = self.run.items.all() if self.run else Item.objects.filter_by_project(self.version.judge.project)
        return items if self.item_ids is None else items.filter(pk__in=self.item_ids)

    @property
    def items(self) -> QuerySet[Item]:
        return self._requested_items.filter(erased=False)

    @cached_property
    def item_count(self) -> int:
        return self.items.count()

    @cached_property
    def pairs(self) -> bool:
        return self.run.has_pairs if self.run else self.items.exclude(output_b=None).exists()

    @cached_property
    def criteria(self) -> list:
        return select_criteria(self.version, self.pairs)

    @cached_property
    def members(self) -> list[JudgeVersion]:
        """The versions that call a model: a panel's members, or the version itself."""
        return list(self.version.members.order_by("model")) if self.version.is_panel else [self.version]

    @cached_property
    def samples_and_orders(self) -> list[tuple[int, str]]:
        """Each item is judged once for each repeat and, if it is a pair, in each order."""
        return list(product(range(self.version.repeats), ("ab", "ba") if self.pairs else ("",)))

    @property
    def scope(self) -> str:
        return "" if self.item_ids is None else compute_digest(sorted(set(self.item_ids)))

    @property
    def calls_per_member(self) -> int:
        return self.item_count * len(self.samples_and_orders)

    def get_scored_judgments(self, member: JudgeVersion) -> QuerySet[Judgment]:
        """Return one judgment for each successful call. A call scores all criteria or none."""
        return member.judgments.filter(criterion=self.criteria[0], state=SCORED, item__in=self.items)

    def count_scored(self, member: JudgeVersion) -> int:
        """Count all judgments minus errors, as both are index-only counts. Only imported rows can be hidden."""
        judgments = Judgment._base_manager.filter(version=member, item__in=self.items)
        criterion_id = self.criteria[0].pk
        errors = judgments.filter(score=None).alias(of=F("criterion_id") + 0).filter(of=criterion_id)
        return judgments.filter(criterion=criterion_id).count() - errors.count()

    def build_call_keys(self, member: JudgeVersion, include_scored: bool = False) -> list[CallKey]:
        """Return the calls whose judgments are missing or failed, or all calls if `include_scored`.

        Items are shuffled, so a run that stops early has judged a random sample. Panel members get the same order, so
        that they vote on the same items.
        """
        scored = self.get_scored_judgments(member).values_list("item_id", "sample", "order")
        scored_keys = set() if include_scored else set(scored)
        items = sorted(self.items.values_list("pk", "case_id"))
        random.Random(f"judging {self.run and self.run.pk}").shuffle(items)
        return [
            CallKey(item_id, case_id, sample, order)
            for item_id, case_id in items
            for sample, order in self.samples_and_orders
            if (item_id, sample, order) not in scored_keys
        ]


def sample_item_ids(run: Run, count: int) -> list[int]:
    """Return about `count` evenly spaced item ids of `run`, without reading all of them."""
    if run.item_count <= count:
        return list(run.items.values_list("pk", flat=True))
    id_range = run.items.aggregate(first=Min("pk"), last=Max("pk"))
    candidate_ids = range(id_range["first"], id_range["last"] + 1, math.ceil(run.item_count / count))
    rows = Item.objects.filter(pk__in=candidate_ids[: 4 * count]).values_list("pk", "run_id")
    return [pk for pk, run_id in rows if run_id == run.pk]


def estimate_cost(plan: JudgeRunPlan, use_batches: bool = False) -> JudgeCostEstimate:
    plan.validate_inputs()
    call_counts = {member: plan.calls_per_member - plan.count_scored(member) for member in plan.members}
    forecasts = [
        _estimate_member_cost(plan, member, count, use_batches) for member, count in call_counts.items() if count
    ]
    project = plan.version.judge.project
    return JudgeCostEstimate(
        items=plan.item_count,
        calls=sum(call_counts.values()),
        already_scored=plan.calls_per_member * len(call_counts) - sum(call_counts.values()),
        input_tokens=sum(forecast.input_tokens for forecast in forecasts),
        output_tokens=sum(forecast.output_tokens for forecast in forecasts),
        cost_usd=sum_costs(forecast.usd for forecast in forecasts),
        prices_as_of=load_price_table().as_of,
        left_today_usd=max(float(project.daily_budget_usd) - get_daily_spend(project).usd, 0),
    )


def _estimate_member_cost(plan: JudgeRunPlan, member: JudgeVersion, call_count: int, use_batches: bool) -> CostForecast:
    shared = build_shared_request_fields(member, plan.pairs)
    item_ids = plan.item_ids or []
    sample_ids = (
        sample_item_ids(plan.run, _ESTIMATE_SAMPLE_SIZE)
        if plan.run and not item_ids
        else item_ids[:: len(item_ids) // _ESTIMATE_SAMPLE_SIZE + 1]
    )
    judge_inputs = load_judge_inputs(sample_ids, member.use_reference).values()
    sample = [ModelRequest(build_user_prompt(judge_input), **shared) for judge_input in judge_inputs]
    # This version's previous output is the best predictor, because it includes reasoning tokens.
    last_job = Job.objects.filter(judge_run__version=member, output_tokens__gt=0).order_by("-pk").first()
    model = ModelName.parse(member.model)
    if last_job:
        # Per call, not per response: a call is billed for its retry and for each part of a split schema.
        output_token_count = last_job.output_tokens / (last_job.timed_calls or last_job.response_count)
    else:
        reasoning_token_count = _estimate_reasoning_tokens(member, model)
        output_token_count = _TOKENS_PER_JUDGMENT * len(plan.criteria) + reasoning_token_count
        if has_explicit_max_tokens(member):
            output_token_count = min(output_token_count, member.max_tokens)
    return forecast_cost(model, sample, call_count, output_token_count, use_batches)


def _estimate_reasoning_tokens(version: JudgeVersion, model: ModelName) -> float:
    """Use the project's latest judge run with the same model and effort, or else an assumed count."""
    jobs = Job.objects.filter(
        project_id=version.judge.project_id,
        judge_run__version__model=version.model,
        judge_run__version__effort=version.effort,
        output_tokens__gt=0,
    )
    if job := jobs.order_by("-pk").first():
        return max(job.output_tokens / job.response_count - _TOKENS_PER_JUDGMENT * job.judge_run.criterion_count, 0)
    return estimate_reasoning_tokens(model, version.effort)
