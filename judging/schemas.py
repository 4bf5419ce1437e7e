"""API schemas for judging. The client imports them without Django."""

from datetime import datetime

from pydantic import Field

from evalcore.formatting import format_count
from evalcore.rubric_spec import Name
from evalcore.schema import Id, InputSchema, ResponseSchema
from judging.spec import JudgeExample
from model_calls.jobs.schemas import BaseProgress, Concurrency, Dollars, JobLimits


class JudgeRunRequest(InputSchema):
    run: Name = Field(description="The run's name.")
    judge: Name | None = Field(None, description="A judge's name, for its current version.")
    version_id: Id | None = Field(None, description="A version, in place of `judge`.")
    item_ids: list[Id] | None = Field(None, description="Judge only these items of the run.")
    concurrency: Concurrency | None = Field(None, description="The most calls in flight, over all workers.")
    budget_usd: Dollars | None = None
    in_batches: bool = Field(False, description="Use Message Batches: half the price, and up to 24 hours.")


class ResumeJudgeRunRequest(JobLimits):
    retry_errors: bool = False


class JudgeProgress(BaseProgress):
    """The progress of a judge run, counted in judgments: one for each item, criterion, repeat and order."""

    judge: str
    version: int
    version_id: int
    run: str | None
    run_id: int | None
    purpose: str
    simulated: bool
    scored: int
    causes: dict[str, int] = Field(description="The errors by their cause, the commonest first.")
    job_ids: list[int]

    def format_summary(self) -> str:
        simulated = " (simulated)" if self.simulated else ""
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self.causes.items())
        errors = format_count(self.errors, "error") + (f" ({causes})" if causes else "")
        return (
            f"{self.judge} v{self.version}{simulated} on {self.run}: {self.state}. {self.scored:,} scored "
            f"({self.cached:,} cached), {errors}, {self.pending:,} pending, cost {self.format_cost()}."
        )


class JudgeCostEstimate(ResponseSchema):
    """Estimated from text lengths, ignoring the response cache and prefix caching."""

    items: int
    calls: int
    already_scored: int = Field(description="Calls that are not needed, since their judgments are stored.")
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    prices_as_of: str
    left_today_usd: float


class JudgeVersionResponse(ResponseSchema):
    id: int
    judge: str
    judge_id: int
    number: int
    current: bool
    digest: str
    rubric: str
    rubric_version: int
    model: str
    panel: list[str]
    effort: str
    max_tokens: int
    repeats: int
    use_reference: bool
    prompt: str
    guidance: str
    examples: list[JudgeExample]
    instructions: dict[str, str] = Field(description="The system prompt, for single outputs and for pairs.")
    imported: bool
    simulated: bool
    tuned: bool
    erased: bool = Field(description="It has lost examples or guidance to an erasure, and judges no more.")
    created_at: datetime


class JudgeResponse(ResponseSchema):
    id: int
    name: str
    current_version_id: int | None
    version_ids: list[int]
