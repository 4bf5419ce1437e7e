"""Select and load tuning examples. All text that reaches a proposal's prompt is read here, from the tune split."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from calibration.agreement.paired_ratings import PairedRatings
from calibration.estimates.selectors import load_judge_evidence
from calibration.evidence.arrays import Evidence
from cases.models import Item, Privacy, Split
from evalweb.bulk import iter_chunks
from judging.inputs import load_judge_inputs
from judging.models import JudgeVersion, Judgment
from judging.prompt import JudgeInput
from judging.versions import build_judge_spec
from labeling.models import Label, QueueItem, Ruling
from labeling.selectors import filter_current_labels, filter_current_rulings
from model_calls.jobs.pending_calls import describe_privacy_violation
from model_calls.providers.registry import ModelName
from rubrics.models import Criterion

MAX_TUNING_EXAMPLES = 12
# Longer items are skipped: they would fill the prompt, and a truncated one would be misleading.
MAX_ITEM_LENGTH = 12_000


@dataclass(frozen=True)
class JudgeDisagreement:
    levels: tuple[int, int]  # (human, judge)
    distance: float


@dataclass(frozen=True)
class TuningExample:
    case_id: int
    judge_input: JudgeInput
    human_level: str
    notes: list[str]
    judge_level: str
    reason: str


def select_usable_items(version: JudgeVersion, models: Sequence[str]) -> QuerySet[Item]:
    """Return the unerased items whose privacy setting allows `models` and the models of `version`."""
    items = Item.objects.filter_by_project(version.judge.project).filter(erased=False)
    names = map(ModelName.parse, (*models, *build_judge_spec(version).models))
    if any(map(describe_privacy_violation, names)):
        return items.exclude(case__dataset__privacy=Privacy.RESTRICTED)
    return items


def choose_tuning_items(version: JudgeVersion, evidence: Evidence, usable: QuerySet[Item]) -> list[int]:
    """Return the largest disagreements, one per case: those with notes first, round-robin by level pair."""
    disagreements = _find_disagreements(evidence)
    # An example reveals the human answer, which would bias the item's pending labels.
    pending_ids = QueueItem.objects.filter(unfilled_slot_count__gt=0, queue__closed=False).values("item")
    eligible = _filter_tune_split(usable).filter(length__lte=MAX_ITEM_LENGTH).exclude(pk__in=pending_ids)
    rows = eligible.values_list("pk", "case_id")
    cases = dict(row for ids in iter_chunks(list(disagreements)) for row in rows.filter(pk__in=ids))
    notes = Label.objects.filter(criterion=evidence.criterion_id or 0).exclude(note="")
    noted = set(notes.values_list("item", flat=True))
    used_case_ids = {example["source_case"] for example in version.examples}
    confusion_counts: Counter[tuple[int, int]] = Counter()
    ranked: list[tuple[bool, int, int, int]] = []
    for item_id in sorted(cases, key=lambda pk: (pk not in noted, -disagreements[pk].distance, pk)):
        if cases[item_id] not in used_case_ids:
            used_case_ids.add(cases[item_id])
            levels = disagreements[item_id].levels
            confusion_counts[levels] += 1
            ranked.append((item_id not in noted, confusion_counts[levels], len(ranked), item_id))
    return [item_id for *_, item_id in sorted(ranked)[:MAX_TUNING_EXAMPLES]]


def load_tuning_examples(version: JudgeVersion, criterion: Criterion, item_ids: Sequence[int]) -> list[TuningExample]:
    """Return examples in the order of `item_ids`, omitting items that are erased or no longer disagreements."""
    cases = dict(_filter_tune_split(Item.objects.filter(pk__in=item_ids)).values_list("pk", "case_id"))
    filters = {"item__in": list(cases), "criterion": criterion}
    notes = defaultdict(list)
    for answers in (
        filter_current_rulings(Ruling.objects.filter(**filters)),
        filter_current_labels(Label.objects.filter(**filters)),
    ):
        for item_id, score, note in answers.exclude(note="").values_list("item", "score", "note"):
            notes[item_id, score].append(note)
    reasons = dict(Judgment.objects.filter(version=version, **filters).order_by("-pk").values_list("item", "reason"))
    disagreements = _find_disagreements(load_judge_evidence(criterion, [version.pk]))
    texts = load_judge_inputs(cases, version.use_reference)
    names, points = criterion.spec.names, criterion.spec.points
    examples = []
    for pk in (pk for pk in item_ids if pk in texts and pk in disagreements):
        human, judge = disagreements[pk].levels
        agreeing = notes[pk, points[human]]
        examples.append(TuningExample(cases[pk], texts[pk], names[human], agreeing, names[judge], reasons.get(pk, "")))
    return examples


def _find_disagreements(evidence: Evidence) -> dict[int, JudgeDisagreement]:
    """Return, by item id, the tune-split items whose untied human answer differs from the first judge's."""
    ratings = PairedRatings(evidence, evidence.judges[0], mask=~evidence.items.audit).unrestricted
    return {
        int(evidence.items.id[row]): JudgeDisagreement(
            (int(human.argmax()), int((judge * (1 - human)).argmax())), distance
        )
        for row, human, judge, distance in zip(
            ratings.rows, ratings.human_answers, ratings.judge_answers, ratings.distances, strict=True
        )
        if distance > 0 and human.max() == 1
    }


def _filter_tune_split(items: QuerySet[Item]) -> QuerySet[Item]:
    """Exclude audit cases, which certify judges, and holdout cases, which the prompt would disclose."""
    return items.filter(case__audit=False, case__split=Split.DEV)
