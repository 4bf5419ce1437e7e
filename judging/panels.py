"""Aggregate member judgments into a panel judgment. Member order is irrelevant, and an error is not a vote."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from evalcore.formats.score_sheets.rows import SCORED
from evalcore.rubric_spec import CriterionSpec
from evalcore.scales import Scale
from judging.models import JudgeRun
from judging.storage import JUDGMENT_KEY_FIELDS, JudgmentRecord, store_judgment_records
from rubrics.models import Criterion

UNDECIDED = "undecided"


def aggregate_votes(scores: Sequence[float | None], scale: Scale) -> float | None:
    """Return the level given by a majority of all members; if ordinal, the median, provided a majority scored."""
    votes = [score for score in scores if score is not None]
    return scale.combine_votes(votes, len(scores)) if 2 * len(votes) > len(scores) else None


def store_panel_judgments(panel_run: JudgeRun, criteria: Sequence[Criterion], item_ids: Collection[int]) -> None:
    """Store a panel judgment wherever every member has a judgment. Call this in a transaction."""
    # Without this lock, two members that complete concurrently would each miss the other's rows.
    list(JudgeRun.objects.select_for_update(no_key=True).filter(pk=panel_run.pk).values("pk"))
    member_runs = list(panel_run.parts.all())
    specs = {criterion.pk: criterion.spec for criterion in criteria}
    member_scores: dict[tuple, list[float | None]] = defaultdict(list)
    for member_run in member_runs:
        judgments = member_run.judgments.filter(item_id__in=item_ids, criterion_id__in=specs)
        for score, *key in judgments.values_list("score", *JUDGMENT_KEY_FIELDS):
            member_scores[tuple(key)].append(score)
    complete = ((key, scores) for key, scores in member_scores.items() if len(scores) == len(member_runs))
    rows = [_build_panel_row(key, scores, specs[key[1]]) for key, scores in complete]
    store_judgment_records(panel_run, rows)


def _build_panel_row(key: tuple[int, int, int, str], scores: list[float | None], spec: CriterionSpec) -> JudgmentRecord:
    vote_counts = Counter("an error" if score is None else spec.get_level_name(score) for score in scores)
    votes = ", ".join(f"{count} gave {name}" for name, count in sorted(vote_counts.items()))
    score = aggregate_votes(scores, spec.scale)
    if score is None:
        return JudgmentRecord(*key, UNDECIDED, error=f"{UNDECIDED}: no majority of the panel ({votes})")
    return JudgmentRecord(*key, SCORED, score, f"Of the panel, {votes}.")
