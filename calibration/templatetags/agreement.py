"""Template filters for the agreement report. Phrases are shared with the CLI's text report."""

import math
from typing import Any

from django import template

from calibration.agreement import text_report
from calibration.agreement.schemas import ConfusionMatrix, DriftCheck, JudgeVerdict, SliceDisagreement
from calibration.agreement.text_report import describe_planted_effect
from calibration.templatetags.charts import ChartPoint
from evalweb.templatetags.figures import badge

register = template.Library()
for function in (
    describe_planted_effect,
    text_report.format_denominators,
    text_report.describe_replacement_test,
    text_report.build_measure_rows,
    text_report.build_ceiling_rows,
    text_report.build_perturbation_rows,
    text_report.describe_rulings,
    text_report.build_probe_rows,
    text_report.format_judge_title,
    text_report.describe_leader_comparison,
):
    register.filter(function)

SHADE_COUNT = 5


@register.simple_tag
def rubric_needs_work() -> str:
    return text_report.RUBRIC_NEEDS_WORK_MESSAGE


@register.filter
def verdict_badge(judge: JudgeVerdict) -> str:
    return badge(judge.verdict, "withdrawn" if judge.withdrawn and judge.verdict != "not_trusted" else "")


@register.filter
def heat_map(confusion: ConfusionMatrix) -> list[dict[str, Any]]:
    """Return one row per level, with its cells and the human and judge marginal shares."""
    counts, displayed_levels = confusion.counts, text_report.list_displayed_levels(confusion)
    human_totals = [sum(row) for row in counts]
    judge_totals = [sum(column) for column in zip(*counts, strict=True)]
    total, max_count = sum(human_totals) or 1, max(map(max, counts)) or 1

    def build_cell(row: int, column: int) -> dict[str, Any]:
        count = counts[row][column]
        shade = math.ceil(SHADE_COUNT * math.sqrt(count / max_count))
        return {"level": confusion.levels[column], "count": count, "shade": shade, "agrees": row == column}

    return [
        {
            "level": confusion.levels[row],
            "cells": [build_cell(row, column) for column in displayed_levels],
            "people": human_totals[row] / total,
            "judge": judge_totals[row] / total,
        }
        for row in displayed_levels
    ]


@register.filter
def max_upper_bound(slices: list[SliceDisagreement]) -> float:
    return max(judge_slice.disagreement.high or 0 for judge_slice in slices) or 1


@register.filter
def drift_points(checks: list[DriftCheck]) -> list[ChartPoint]:
    return [
        ChartPoint("At first", checks[0].baseline),
        *(ChartPoint(f"{check.at:%d %b}", check.kappa, check.dropped) for check in checks),
    ]
