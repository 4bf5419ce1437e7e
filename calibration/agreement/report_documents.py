"""Render the agreement report as self-contained HTML or Markdown.

It contains only aggregates, without output text or item-level scores, so it is safe to share.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from django.conf import settings
from django.template import Context, Engine

from calibration.agreement import text_report
from calibration.agreement.schemas import AgreementReport, CriterionAgreement, JudgeAgreement
from calibration.agreement.text_report import describe_planted_effect
from calibration.agreement.verdict import METHOD_DESCRIPTION
from evalcore.markdown import escape_markdown, format_markdown_table
from evalcore.scales import Scale

_ROOT = Path(__file__).parents[2]
_STYLESHEET_PATH = _ROOT / "evalweb" / "static" / "evalweb" / "site.css"


def render_agreement_html(report: AgreementReport, title: str, subtitle: str) -> str:
    context = Context({"title": title, "subtitle": subtitle, "report": report, "method": METHOD_DESCRIPTION})
    context["styles"] = _STYLESHEET_PATH.read_text("utf-8")
    return _get_template_engine().get_template("agreement/download.html").render(context)


def render_agreement_markdown(report: AgreementReport, title: str, subtitle: str) -> str:
    heading = [f"# {escape_markdown(title)}", escape_markdown(subtitle, 2000)]
    sections = (part for criterion in report.criteria for part in _render_criterion(criterion))
    return "\n\n".join([*heading, *sections, "## Method", METHOD_DESCRIPTION]) + "\n"


@cache
def _get_template_engine() -> Engine:
    """Return a standalone engine, because file commands run without a data directory or Django setup."""
    if not settings.configured:
        settings.configure(USE_I18N=False)
    return Engine(
        dirs=[str(_ROOT / "calibration" / "templates")],
        builtins=["django.contrib.humanize.templatetags.humanize", "evalweb.templatetags.figures"],
        libraries={name: f"calibration.templatetags.{name}" for name in ("agreement", "charts")},
    )


def _render_criterion(criterion: CriterionAgreement) -> Iterator[str]:
    raters = criterion.raters
    yield f"## {escape_markdown(criterion.criterion)}"
    if raters.rubric_needs_work:
        yield text_report.RUBRIC_NEEDS_WORK_MESSAGE
    rater_counts = "; ".join(map(text_report.format_rater_count, raters.counts)) or "none"
    yield f"Labels by rater: {escape_markdown(rater_counts, 2000)}."
    if rulings := text_report.describe_rulings(raters):
        yield rulings
    yield f"Krippendorff's alpha among raters: {raters.krippendorff_alpha.format_text('.4f')}"
    yield from (escape_markdown(line, 1000) for line in text_report.format_rater_pairs(criterion))
    if not criterion.judges:
        yield text_report.NO_JUDGE_MESSAGE
    if len(criterion.judges) > 1:
        yield _render_table(text_report.build_leaderboard_rows(criterion))
    for judge in criterion.judges:
        yield from _render_judge(judge, criterion.scale)


def _render_table(rows: list[list[str]]) -> str:
    header, *body = (list(map(escape_markdown, row)) for row in rows)
    return format_markdown_table(header, body)


def _render_judge(judge: JudgeAgreement, scale: Scale) -> Iterator[str]:
    yield f"### {escape_markdown(text_report.format_judge_title(judge))}"
    yield f"**Verdict** on {escape_markdown(judge.sentence, 1000)} {text_report.format_denominators(judge)}."
    if warning := describe_planted_effect(judge.probes.planted, scale):
        yield f"**{warning}**"
    rows = text_report.build_measure_rows(judge, scale) + text_report.build_ceiling_and_probe_rows(judge)
    cells = ([title, estimate.format_text(style), description] for title, description, estimate, style in rows)
    yield format_markdown_table(["Measure", "Value and 95% interval", "Meaning"], cells)
    if judge.replacement_test:
        yield text_report.describe_replacement_test(judge.replacement_test)
    yield _render_table(text_report.build_confusion_rows(judge.confusion))
    if ties := text_report.describe_ties(judge.confusion):
        yield ties
    if judge.slices:
        slices = (
            [each.by, escape_markdown(each.name), each.disagreement.format_text(), "weaker" * each.weak]
            for each in judge.slices
        )
        yield format_markdown_table(["By", "Slice", "Disagreement", "Beyond chance"], slices)
    if judge.drift:
        checks = (
            [
                f"{check.at:%Y-%m-%d}",
                check.kappa.format_text(),
                check.change.format_text("+.2f"),
                escape_markdown(check.reported_model),
                "dropped" * check.dropped,
            ]
            for check in judge.drift
        )
        yield format_markdown_table(["Drift check", "Kappa", "Change", "Model", "Alarm"], checks)
