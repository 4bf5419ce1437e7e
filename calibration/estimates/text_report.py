"""Text descriptions of estimates, shared by pages and commands."""

from collections.abc import Iterator

from calibration.estimates.schemas import (
    CriterionEstimate,
    EstimateBasis,
    RawScore,
    RunDifferences,
    RunEstimates,
    ScoreEstimate,
)

BASIS_DESCRIPTIONS = {
    EstimateBasis.CORRECTED: "corrected by labels",
    EstimateBasis.LABELS_ONLY: "from labels alone",
    EstimateBasis.BORROWED: "borrowed from other runs",
    EstimateBasis.PAIRED: "corrected by the judge's error rates",
    EstimateBasis.RAW: "the judge's own, uncorrected",
    EstimateBasis.NONE: "no score",
}


def describe_evidence(criterion: CriterionEstimate, score: ScoreEstimate) -> str:
    """Return one sentence on the evidence for `score`."""
    labels = f"{criterion.labels:,} {'simulated ' * criterion.simulated_labels}labels"
    if score.basis is EstimateBasis.BORROWED:
        return f"Uses the judges' bias on {score.borrowed_from} other runs, since {score.corrected.reason}."
    if score.corrected.value is None:
        return f"Not corrected: {score.corrected.reason}."
    if score.worth is None:
        return f"From {labels}{', which cover the whole run' * criterion.is_census}."
    if score.worth <= criterion.labels:
        return f"The judges added nothing to the {labels}."
    return f"{labels} did the work of {score.worth:,}."


def describe_missing_scores(judge: RawScore, style: str) -> str:
    """Describe the items that `judge`'s raw score omits, or return an empty string."""
    counts = [(judge.errors, "judge error" + "s" * (judge.errors != 1)), (judge.unjudged, "not scored")]
    missing = ", ".join(f"{count:,} {description}" for count, description in counts if count)
    return missing and f"{missing}; with those, {judge.lowest:{style}} to {judge.highest:{style}}"


def format_estimates(estimates: RunEstimates) -> Iterator[str]:
    if not estimates.criteria:
        yield "Nothing is judged or labelled yet."
    for criterion in estimates.criteria:
        yield f"{criterion.criterion}: {criterion.measures}, over {criterion.items:,} items"
        for score in criterion.scores:
            if score.level:
                yield f"  level {score.level}"
            yield from _format_score(criterion, score)
        yield from (f"  {note}" for note in criterion.notes)
        yield ""


def _format_score(criterion: CriterionEstimate, score: ScoreEstimate) -> Iterator[str]:
    rows = [("Borrowed", score.borrowed, "")] if score.borrowed else []
    if score.corrected.value is not None:
        rows += [("Corrected", score.corrected, ""), ("Labels only", score.labels_only, "")]
    for judge in score.judges:
        name = f"Raw, {judge.title}{' (simulated)' * judge.simulated}"
        rows.append((name, judge.raw, describe_missing_scores(judge, criterion.style)))
    width = max((len(name) for name, _, _ in rows), default=0)
    for name, figure, annotation in rows:
        yield f"  {name:<{width}}  {figure.format_text(criterion.style)}  {annotation}".rstrip()
    yield f"  {describe_evidence(criterion, score)}"


def format_outcome(outcome: str | None) -> str:
    return (outcome or "").replace("_", " ")


def describe_attempts(attempt_count: int) -> str:
    if attempt_count == 1:
        return "This is the only try on these audit labels."
    return (
        f"{attempt_count} tries have been made on these audit labels. The best of several looks good by luck, "
        "so each try raises the evidence needed for better. Fresh labels would be a fairer test."
    )


def format_differences(differences: RunDifferences) -> Iterator[str]:
    yield f"{differences.run} less {differences.baseline}, paired by case. Shares differ by percentage points."
    if not differences.criteria:
        yield "No criterion is judged or labelled on both runs."
    for each in differences.criteria:
        yield f"{each.criterion}: {f'share of {each.level}' if each.level else format_outcome(each.outcome)}"
        simulated = " (simulated raters)" * each.simulated_labels
        basis = (
            BASIS_DESCRIPTIONS[each.basis]
            if each.changed_share or not each.cases
            else "since every output is identical"
        )
        yield f"  {each.difference.format_text(each.style)}, {basis}{simulated}"
        yield from (f"  Raw, {judge.title}: {judge.raw.format_text(each.style)}" for judge in each.judges)
