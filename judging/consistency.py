"""A judge's agreement with itself. It needs no labels."""

from collections import Counter, defaultdict

from evalcore.formats.score_sheets.rows import SCORED
from evalcore.schema import ResponseSchema
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.proportion import estimate_pass_rate
from judging.models import JudgeRun
from judging.plans import sample_item_ids
from judging.storage import select_criteria

# A larger run is measured on an evenly spaced sample, whose size is the reported denominator.
MAX_JUDGMENT_COUNT = 20_000

#: Scores that should be equal, keyed by case id, item id, and the order or sample that they share.
type ScoreGroups = dict[tuple[int, int, object], list[float | None]]


class SelfAgreement(ResponseSchema):
    """The share of items whose judgments all have the same level. Null if there is nothing to compare."""

    criterion: str
    between_repeats: IntervalEstimate | None
    between_orders: IntervalEstimate | None


class JudgeConsistency(ResponseSchema):
    criteria: list[SelfAgreement]


def compute_consistency(judge_run: JudgeRun) -> JudgeConsistency:
    repeats, pairs = judge_run.version.repeats, judge_run.pairs
    if judge_run.run is None or (repeats == 1 and not pairs):
        return JudgeConsistency(criteria=[])
    criteria = select_criteria(judge_run.version, pairs)
    judgments_per_item = len(criteria) * repeats * (1 + pairs)
    item_ids = sample_item_ids(judge_run.run, max(MAX_JUDGMENT_COUNT // judgments_per_item, 100))
    scored = judge_run.judgments.filter(criterion__in=criteria, item_id__in=item_ids, state=SCORED)
    by_repeat: dict[int, ScoreGroups] = defaultdict(lambda: defaultdict(list))
    by_order: dict[int, ScoreGroups] = defaultdict(lambda: defaultdict(list))
    fields = ("criterion_id", "item__case_id", "item_id", "sample", "order", "score")
    for criterion_id, case_id, item_id, sample, order, score in scored.values_list(*fields):
        by_repeat[criterion_id][case_id, item_id, order].append(score)
        by_order[criterion_id][case_id, item_id, sample].append(score)
    agreements = []
    for criterion in criteria:
        between_repeats = _compute_unanimity_rate(by_repeat[criterion.pk], repeats) if repeats > 1 else None
        between_orders = _compute_unanimity_rate(by_order[criterion.pk], 2) if pairs else None
        agreements.append(
            SelfAgreement(criterion=criterion.key, between_repeats=between_repeats, between_orders=between_orders)
        )
    return JudgeConsistency(criteria=agreements)


def _compute_unanimity_rate(groups: ScoreGroups, group_size: int) -> IntervalEstimate:
    """Return the unanimous share of the groups that have `group_size` scores, clustered by case."""
    unanimous_counts: Counter[int] = Counter()
    group_counts: Counter[int] = Counter()
    for (case_id, _, _), scores in groups.items():
        if len(scores) == group_size:
            unanimous_counts[case_id] += len(set(scores)) == 1
            group_counts[case_id] += 1
    if not group_counts:
        return IntervalEstimate.make_undefined("no item has all its scores yet")
    return estimate_pass_rate(Counter((unanimous_counts[case_id], count) for case_id, count in group_counts.items()))
