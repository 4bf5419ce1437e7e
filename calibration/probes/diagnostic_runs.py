"""Uncached judge runs for drift checks and paid probes, stored separately from ordinary judgments."""

import random
from collections.abc import Collection, Iterable
from dataclasses import replace

from django.db.models import Count, QuerySet

from calibration.evidence.arrays import Evidence, JudgeScores
from calibration.evidence.row_arrays import build_judgment_arrays, read_judgments
from evalcore.errors import ConflictError
from judging.lifecycle import start_judging
from judging.models import JudgeRun, JudgeVersion
from judging.selectors import PROGRESS_RELATIONS
from model_calls.models import JobState
from projects.models import User


def query_diagnostic_runs(version: JudgeVersion, purpose: str) -> QuerySet[JudgeRun]:
    """Return the runs for `purpose`, oldest first, excluding those made as a panel member."""
    runs = version.judge_runs.filter(purpose=purpose, panel_run=None)
    return runs.select_related(*PROGRESS_RELATIONS).order_by("pk")


def find_reported_run(version: JudgeVersion, purpose: str) -> JudgeRun | None:
    """Return the latest finished run that scored most of its judgments, or else the one with the most scores."""
    judge_runs, score_counts = list(query_diagnostic_runs(version, purpose).reverse()), {}
    for judge_run in judge_runs:
        counts = judge_run.judgments.aggregate(total=Count("pk"), scored=Count("score"))
        if is_done(judge_run) and 2 * counts["scored"] > counts["total"]:
            return judge_run
        score_counts[judge_run] = counts["scored"]
    return max(judge_runs, key=score_counts.__getitem__, default=None)


def is_done(judge_run: JudgeRun) -> bool:
    return all(job.state == JobState.DONE for job in judge_run.jobs)


def start_diagnostic_run(
    version: JudgeVersion, purpose: str, item_ids: Collection[int], user: User, alteration: str = ""
) -> JudgeRun:
    latest = query_diagnostic_runs(version, purpose).last()
    if latest and any(job.state == JobState.RUNNING for job in latest.jobs):
        raise ConflictError(f"The last {purpose} run of {version} is still running. Wait for it, or cancel it.")
    return start_judging(version, item_ids=item_ids, purpose=purpose, alteration=alteration, use_cache=False, user=user)


def sample_item_ids(item_ids: Iterable[int], limit: int, seed: int) -> list[int]:
    distinct = sorted(set(item_ids))
    return sorted(random.Random(seed).sample(distinct, min(limit, len(distinct))))


def load_diagnostic_scores(judge_run: JudgeRun, evidence: Evidence) -> JudgeScores:
    """Return the judge of `evidence`, which must be the version of `judge_run`, with that run's judgments."""
    table = read_judgments(evidence.items, judge_run.judgments.filter(criterion=evidence.criterion_id))
    rows = build_judgment_arrays(table["item"], table["score"], table["flags"])
    return replace(evidence.judges[0], rows=rows, withdrawn="")
