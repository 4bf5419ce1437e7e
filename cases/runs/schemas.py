"""Response schemas for runs. The Python client imports this module, so it must not import Django."""

from datetime import datetime

from cases.scorecards.scorecard import CheckCounts
from evalcore.schema import ResponseSchema
from evalcore.stats.interval import IntervalEstimate


class RunResponse(ResponseSchema):
    id: int
    name: str
    created_at: datetime
    dataset: str
    dataset_id: int
    dataset_version: int
    holdout_cases: int
    branch: str
    commit: str
    experiment_url: str
    experiment_outcome: str
    simulated: bool
    items: int
    passed: int
    total: int
    unchecked: int
    pass_rate: IntervalEstimate
    url: str


class PushedRunResponse(RunResponse):
    created: bool
    checks: list[CheckCounts]
    notices: list[str]
