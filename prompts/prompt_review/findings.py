"""Verify the reviewer's quotations, and derive a verdict from its scores."""

import unicodedata
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import lru_cache

from pydantic import Field

from evalcore.schema import ResponseSchema
from prompts.prompt_review.suites import ReviewSide, ReviewSuite

MIN_QUOTE_CHARS = 12
MIN_VERIFIED_SHARE = 0.8
MIN_CHANGE = 0.1
VERDICT_RULE = (
    f"A criterion counts when both of its scores rest on a verified quotation (a 0 may quote nothing). "
    f"A suite is inconclusive when a prompt is missing or under {MIN_VERIFIED_SHARE:.0%} of its criteria count, by "
    f"weight. Otherwise it has regressed when any criterion fell from 2 to 0 or the weighted mean fell by "
    f"{MIN_CHANGE} or more, improved when the mean rose by {MIN_CHANGE} or more, and is unchanged in between. "
    f"The change takes the first of regressed, inconclusive, improved and unchanged that any suite has."
)
# Models copy words exactly, but remove emphasis and replace typographic punctuation.
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--", "*`")


class ReviewVerdict(StrEnum):
    """In order of precedence."""

    REGRESSED = "regressed"
    INCONCLUSIVE = "inconclusive"
    IMPROVED = "improved"
    UNCHANGED = "unchanged"


class ReviewFinding(ResponseSchema):
    """The reviewer's score, quotation and reason for one criterion and one prompt."""

    score: int | None = None
    quote: str = ""
    reason: str = ""
    problem: str | None = Field(None, description="Why the score does not count; null when it does.")


class CriterionComparison(ResponseSchema):
    case: str
    criterion: str
    weight: float
    base: ReviewFinding
    head: ReviewFinding

    @property
    def scores(self) -> tuple[int, int] | None:
        if self.base.score is None or self.head.score is None or self.base.problem or self.head.problem:
            return None
        return self.base.score, self.head.score


class ReviewSuiteResult(ResponseSchema):
    name: str
    selected_because: str
    verdict: ReviewVerdict
    reason: str
    base_score: float | None = None
    head_score: float | None = None
    verified: int = 0
    comparisons: list[CriterionComparison] = []


@lru_cache(maxsize=16)  # a prompt is searched once for each criterion
def _normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY).split())


def verify_quote(finding: ReviewFinding, prompt: str) -> ReviewFinding:
    """Return `finding` with `problem` set unless its `quote` occurs in `prompt`."""
    quote, prompt_text = _normalize_text(finding.quote), _normalize_text(prompt)
    if not quote:
        problem = None if finding.score == 0 else "no quotation was given"
    elif quote not in prompt_text:
        problem = "the quotation is not in the prompt"
    elif len(quote) < MIN_QUOTE_CHARS and quote not in map(_normalize_text, prompt.splitlines()):
        problem = "the quotation is too short to support a score"
    else:
        problem = None
    return finding.model_copy(update={"problem": problem})


def classify_suite(
    suite: ReviewSuite, findings: Mapping[tuple[str, ReviewSide], Mapping[str, ReviewFinding]]
) -> ReviewSuiteResult:
    """`findings` maps (case id, side) to the findings by criterion id."""
    suite_fields = {"name": suite.name, "selected_because": suite.selected_because}
    if missing := suite.missing_sides:
        reason = f"There is no {' or '.join(missing)} prompt to compare."
        return ReviewSuiteResult(**suite_fields, verdict=ReviewVerdict.INCONCLUSIVE, reason=reason)
    comparisons = [
        CriterionComparison(
            case=case.id,
            criterion=criterion.id,
            weight=criterion.weight,
            base=findings[case.id, "base"][criterion.id],
            head=findings[case.id, "head"][criterion.id],
        )
        for case in suite.cases
        for criterion in case.criteria
    ]
    verified = [(row.weight, scores) for row in comparisons if (scores := row.scores)]
    weight = sum(weight for weight, _ in verified)
    base = head = None
    if round(weight / sum(row.weight for row in comparisons), 9) < MIN_VERIFIED_SHARE:
        verdict = ReviewVerdict.INCONCLUSIVE
        reason = f"Only {len(verified)} of {len(comparisons)} criteria have a verified score on both sides."
    else:
        base, head = (sum(share * scores[side] for share, scores in verified) / weight for side in (0, 1))
        drop_to_zero_count = sum(scores == (2, 0) for _, scores in verified)
        verdict, reason = _classify_change(round(head - base, 9), drop_to_zero_count)
    return ReviewSuiteResult(
        **suite_fields,
        verdict=verdict,
        reason=reason,
        base_score=base,
        head_score=head,
        verified=len(verified),
        comparisons=comparisons,
    )


def _classify_change(change: float, drop_to_zero_count: int) -> tuple[ReviewVerdict, str]:
    summary = f"The mean moved by {change:+.2f}"
    if drop_to_zero_count:
        return ReviewVerdict.REGRESSED, f"{summary}, and {drop_to_zero_count} of the scores fell from 2 to 0."
    if abs(change) < MIN_CHANGE:
        return ReviewVerdict.UNCHANGED, f"{summary}."
    return (ReviewVerdict.IMPROVED if change > 0 else ReviewVerdict.REGRESSED), f"{summary}."


def combine_verdicts(results: Iterable[ReviewSuiteResult]) -> ReviewVerdict:
    verdicts = {result.verdict for result in results}
    return next((verdict for verdict in ReviewVerdict if verdict in verdicts), ReviewVerdict.UNCHANGED)
