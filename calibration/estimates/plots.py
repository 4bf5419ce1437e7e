"""Points and ticks for `estimates/plot.html`, which draws two series on square axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from calibration.calibrated_judges.score_map_fit import ScoreMapReport
from calibration.escalations.partition import EscalationReport

LEFT, RIGHT, TOP, BOTTOM = 52, 345, 12, 236


def _build_plot(
    x_range: Sequence[float], y_range: Sequence[float], tick_format: str, **series: Sequence[tuple[float, float]]
) -> dict[str, Any]:
    def scale_x(x: float) -> str:
        return f"{np.interp(x, x_range, (LEFT, RIGHT)):.1f}"

    def scale_y(y: float) -> str:
        return f"{np.interp(y, y_range, (BOTTOM, TOP)):.1f}"

    return {
        "x_ticks": [(scale_x(x), format(x, tick_format)) for x in np.linspace(x_range[0], x_range[1], 5)],
        "y_ticks": [(scale_y(y), format(y, tick_format)) for y in np.linspace(y_range[0], y_range[1], 5)],
        **{name: [{"x": scale_x(x), "y": scale_y(y)} for x, y in points] for name, points in series.items()},
    }


def build_reliability_plot(report: ScoreMapReport) -> dict[str, Any]:
    return _build_plot(
        report.limits,
        report.limits,
        "g",
        reference_line=[(end, end) for end in report.limits],
        primary=sorted((point.predicted, point.people) for point in report.mapped_points),
        secondary=sorted((point.predicted, point.people) for point in report.raw_points),
    )


def build_coverage_plot(report: EscalationReport) -> dict[str, Any]:
    observed = [(point.coverage, point.agreement) for point in report.curve if point.agreement is not None]
    bounds = [(point.coverage, point.at_least) for point in report.curve if point.labels]
    lowest = min([report.target - 0.05, *(height for _, height in observed + bounds[len(bounds) // 4 :])])
    bottom = max(np.floor(lowest * 5 + 1e-9) / 5, 0)
    return _build_plot(
        (0, 1),
        (bottom, 1),
        ".0%",
        reference_line=[(0, report.target), (1, report.target)],
        primary=[point for point in bounds if point[1] >= bottom],
        secondary=observed,
        markers=[(report.chosen.coverage, report.chosen.at_least)] if report.chosen else [],
    )
