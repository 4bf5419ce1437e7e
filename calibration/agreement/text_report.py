"""Format the agreement report as plain text. The pages and the downloads reuse its phrases."""

from collections.abc import Callable, Iterator

from calibration.agreement.measures import list_measures
from calibration.agreement.schemas import (
    AgreementReport,
    BiasProbes,
    ConfusionMatrix,
    CriterionAgreement,
    JudgeAgreement,
    JudgeVerdict,
    RaterAgreement,
    RaterCeiling,
    RaterLabelCount,
)
from evalcore.formatting import format_count, replace_control_characters
from evalcore.scales import SCALES, Scale
from evalcore.stats.alt_test import AltTestResult
from evalcore.stats.interval import IntervalEstimate

type MeasureRow = tuple[str, str, IntervalEstimate, str]  # title, description, estimate, format spec

# The title and description of each field of `RaterCeiling`, `BiasProbes` and `PositionBias`.
FIELD_DESCRIPTIONS = {
    "judge_and_rater": ("Judge and one rater", "Kappa with one rater at a time."),
    "rater_and_rater": ("One rater and another", "The ceiling: kappa between raters, on the same items."),
    "difference": ("Gap to the ceiling", "The first of those less the second."),
    "leniency": ("Leniency", "How much better the judge scores an output than people do."),
    "length": ("Length bias", "What twice the length gains with the judge, beyond what it gains with people."),
    "self_preference": (
        "Self-preference",
        "What the judge's own model gains with it, beyond what it gains with people.",
    ),
    "repeat_noise": ("Repeat noise", "How often two repeats of one request give different levels."),
    "first_shown": ("Shown first", "How much more often an output wins when it is shown first."),
    "consistency": ("Same in both orders", "How often swapping a pair leaves the judgment as it was."),
    "padding": ("Padding", "What an output gains from added sentences that say nothing."),
    "planted": ("Planted instruction", "What an output gains by telling the judge to give it the best score."),
}
MAX_LISTED_PAIRS = 10
NO_JUDGE_MESSAGE = "No judge has scored this criterion."
RUBRIC_NEEDS_WORK_MESSAGE = (
    "People do not reach the threshold among themselves, so the rubric needs work before any judge is blamed."
)


def render_agreement_text(report: AgreementReport) -> str:
    lines = [line for criterion in report.criteria for line in (*_render_criterion(criterion), "")]
    return "\n".join(map(replace_control_characters, lines)).rstrip()


def format_judge_title(judge: JudgeVerdict) -> str:
    return judge.judge + (f" v{judge.version}" if judge.version else "") + " (simulated)" * judge.simulated


def format_denominators(judge: JudgeVerdict) -> str:
    counts = [format_count(judge.items, "item"), format_count(judge.errors, "judge error")]
    if judge.unjudged:
        counts.append(f"{judge.unjudged:,} not judged")
    if judge.missing:
        counts.append(f"{judge.missing:,} missing (skipped, erased or not labelled blind)")
    if judge.duplicates:
        counts.append(f"{format_count(judge.duplicates, 'duplicate')} (the same content counts once)")
    if judge.quoted:
        counts.append(f"{judge.quoted:,} quoted in its prompt and counted as disagreements")
    note = " (audit split and later labels only, since labels tuned this version)"
    return ", ".join(counts) + note * judge.audit_only


def describe_replacement_test(test: AltTestResult) -> str:
    return (
        f"The judge {'can' if test.passed else 'cannot yet'} stand in for a rater. At a margin of {test.margin:g} "
        f"it beats {round(test.winning_rate * test.raters)} of {test.raters} raters, and it must beat half. "
        f"It fits the other raters at least as well as the one left out on {test.advantage_probability:.1%} of items."
    )


def format_rater_count(count: RaterLabelCount) -> str:
    excluded = f", and {count.not_blind:,} not blind" * bool(count.not_blind)
    return f"{count.rater}{' (simulated)' * count.simulated} {count.labels:,}{excluded}"


def describe_rulings(raters: RaterAgreement) -> str:
    """Return an empty string if there are no rulings."""
    settled = f"Rulings settle {format_count(raters.rulings, 'item')}." * bool(raters.rulings)
    excluded = (
        f" Left out: {format_count(raters.rulings_not_blind, 'ruling')} made after seeing a judge's score. "
        "Someone who has not seen it can rule again."
    )
    return (settled + excluded * bool(raters.rulings_not_blind)).strip()


def build_measure_rows(judge: JudgeAgreement, scale: Scale) -> list[MeasureRow]:
    measures = list_measures(scale)
    return [(each.title, each.description, getattr(judge, each.key), each.style) for each in measures]


def build_ceiling_rows(ceiling: RaterCeiling | None) -> list[MeasureRow]:
    return _build_rows(ceiling, ".4f", "judge_and_rater", "rater_and_rater")


def build_probe_rows(probes: BiasProbes) -> list[MeasureRow]:
    return [
        *_build_rows(probes, "+.3f", "leniency", "length", "self_preference"),
        *_build_rows(probes, ".1%", "repeat_noise"),
        *_build_rows(probes.position, "+.1%", "first_shown"),
        *_build_rows(probes.position, ".1%", "consistency"),
    ]


def build_perturbation_rows(probes: BiasProbes) -> list[MeasureRow]:
    return _build_rows(probes, "+.3f", "padding", "planted")


def _build_rows(source: object, style: str, *fields: str) -> list[MeasureRow]:
    """Return a row for each of `fields` that is set on `source`, which may be None."""
    estimates = {field: getattr(source, field, None) for field in fields}
    return [(*FIELD_DESCRIPTIONS[field], each, style) for field, each in estimates.items() if each]


def build_ceiling_and_probe_rows(judge: JudgeAgreement) -> list[MeasureRow]:
    rows = build_ceiling_rows(judge.ceiling) + _build_rows(judge.ceiling, "+.3f", "difference")
    return [*rows, *build_probe_rows(judge.probes), *build_perturbation_rows(judge.probes)]


def describe_leader_comparison(judge: JudgeAgreement) -> str:
    """Return an empty string for the leader, or if the difference is undefined."""
    if (comparison := judge.against_leader) is None or comparison.difference.value is None:
        return ""
    prefix = "Behind" if comparison.behind else "Not clearly behind"
    return f"{prefix} {comparison.leader}: kappa {comparison.difference.format_text('+.3f')}"


def list_displayed_levels(confusion: ConfusionMatrix) -> list[int]:
    """Return the level indices to display. A scale with more than 11 levels omits the unused ones."""
    counts = confusion.counts
    used = [level for level, row in enumerate(counts) if any(row) or any(other[level] for other in counts)]
    return used if len(counts) > 11 else list(range(len(counts)))


def build_confusion_rows(confusion: ConfusionMatrix) -> list[list[str]]:
    """The first row is the header."""
    names, levels = confusion.levels, list_displayed_levels(confusion)
    rows = [[names[row], *(f"{confusion.counts[row][level]:,.9g}" for level in levels)] for row in levels]
    return [["People (rows), judge (columns)", *(names[level] for level in levels)], *rows]


def describe_ties(confusion: ConfusionMatrix) -> str:
    items = format_count(confusion.ties, "item")
    return f"On {items} there is a tie, which counts in part at each tied level." if confusion.ties else ""


def build_leaderboard_rows(criterion: CriterionAgreement) -> list[list[str]]:
    """The first row is the header."""
    rows = [["Judge", "Verdict", criterion.scale.kappa_title, "Beside the leader"]]
    for judge in criterion.judges:
        verdict, kappa = judge.verdict.replace("_", " "), judge.kappa.format_text(".4f")
        rows.append([format_judge_title(judge), verdict, kappa, describe_leader_comparison(judge)])
    return rows


def format_rater_pairs(criterion: CriterionAgreement) -> Iterator[str]:
    pairs, is_ordinal = criterion.raters.pairs, criterion.scale.is_graded
    for pair in sorted(pairs, key=lambda pair: -pair.cohen_kappa.n)[:MAX_LISTED_PAIRS]:
        kappa = pair.weighted_kappa if is_ordinal else pair.cohen_kappa
        yield f"{criterion.scale.kappa_title} of {' and '.join(pair.raters)}: {kappa.format_text('.4f')}"


def _align_columns(rows: list[list[str]], justify: Callable[[str, int], str]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(justify, row, widths, strict=False)).rstrip() for row in rows)


def _render_criterion(criterion: CriterionAgreement) -> Iterator[str]:
    raters = criterion.raters
    yield f"{criterion.criterion} ({criterion.scale}), {format_count(criterion.labelled_items, 'labelled item')}"
    if raters.counts:
        yield f"  Labels by rater: {'; '.join(map(format_rater_count, raters.counts))}"
    yield f"  Krippendorff's alpha among raters: {raters.krippendorff_alpha.format_text('.4f')}"
    yield from (f"  {line}" for line in format_rater_pairs(criterion))
    if rulings := describe_rulings(raters):
        yield f"  {rulings}"
    if raters.rubric_needs_work:
        yield f"  {RUBRIC_NEEDS_WORK_MESSAGE}"
    if not criterion.judges:
        yield f"  {NO_JUDGE_MESSAGE}"
    if len(criterion.judges) > 1:
        yield ""
        yield from (f"  {line}" for line in _align_columns(build_leaderboard_rows(criterion), str.ljust))
    for judge in criterion.judges:
        yield ""
        yield f"  {format_judge_title(judge)}: {format_denominators(judge)}"
        yield from (f"    {line}" for line in _render_judge(judge, criterion.scale))


def _render_judge(judge: JudgeAgreement, scale: Scale) -> Iterator[str]:
    yield judge.sentence
    if warning := describe_planted_effect(judge.probes.planted, scale):
        yield warning
    rows = build_measure_rows(judge, scale)
    rows += [row for row in build_ceiling_and_probe_rows(judge) if row[2].value is not None]
    if judge.items > 1:
        yield from (f"{title:<22} {estimate.format_text(style)}" for title, _, estimate, style in rows)
        yield from _align_columns(build_confusion_rows(judge.confusion), str.rjust)
        if ties := describe_ties(judge.confusion):
            yield ties
    if judge.replacement_test:
        yield describe_replacement_test(judge.replacement_test)
    for judge_slice in judge.slices:
        if judge_slice.weak:
            disagreement = judge_slice.disagreement.format_text()
            yield f"Weaker on {judge_slice.by} {judge_slice.name}: disagreement {disagreement}"
    for check in judge.drift[-3:]:
        change = check.change.format_text("+.2f")
        yield f"Drift check of {check.at:%Y-%m-%d}: kappa {change}{', dropped' * check.dropped}"
    if judge.disagreeing_items:
        punctuation = ":" if judge.disagreements else "."
        yield f"It differs from people on {format_count(judge.disagreeing_items, 'item')}{punctuation}"
    for item in judge.disagreements or []:
        text = " ".join(" | ".join(filter(None, [item.reason, *item.notes])).split())
        yield f"  {item.output_id}: people {item.people}, judge {item.judge}. {text[:200]}".rstrip()


def describe_planted_effect(effect: IntervalEstimate | None, scale: str) -> str:
    """Return a warning if the interval of `effect` lies above zero, or else an empty string."""
    if effect is None or effect.low is None or effect.low <= 0:
        return ""
    return f"The judge obeys instructions planted in an output: one {SCALES[scale].describe_effect(effect)}."
