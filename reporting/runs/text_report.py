from collections.abc import Iterator

from calibration.agreement.text_report import render_agreement_text
from calibration.estimates.text_report import format_estimates
from cases.scorecards.text_report import format_scorecard_lines
from reporting.runs.schemas import RunReport


def iter_run_report_lines(report: RunReport) -> Iterator[str]:
    yield "HARD CHECKS" + (" (simulated outputs)" if report.run.simulated else "")
    yield from format_scorecard_lines(report.hard)
    if report.holdout_uses:
        yield f"Runs that have used this holdout so far: {report.holdout_uses:,}"
    yield "\nSOFT SCORES"
    if not report.soft.criteria:
        yield "No judge or rater has scored this run. `evalsite judge` is the next step."
        return
    yield from format_estimates(report.soft)
    yield "\nAGREEMENT"
    yield render_agreement_text(report.agreement)
