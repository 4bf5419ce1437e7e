"""API schemas for jobs and calls. The client imports them without Django."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from evalcore.formatting import format_usd
from evalcore.schema import InputSchema, ResponseSchema

MAX_CONCURRENCY = 1024

Concurrency = Annotated[int, Field(ge=1, le=MAX_CONCURRENCY)]
Dollars = Annotated[float, Field(ge=0, le=10**9)]


class JobLimits(InputSchema):
    """An omitted limit is unchanged. `budget_usd` includes the amount already spent."""

    concurrency: Concurrency | None = None
    budget_usd: Dollars | None = None


class BaseProgress(ResponseSchema):
    id: int
    state: str = Field(description="running, stopped, cancelled or done")
    stopped_by: str = Field(description="run_budget, daily_budget, provider or fault; empty unless stopped.")
    reason: str = Field(description="Why the job stopped, why it is stalled, or why calls failed.")
    total: int
    errors: int
    pending: int
    cached: int = Field(description="Results that cost nothing: cached, or already stored.")
    cost_usd: float | None = Field(description="Null where the price is unknown.")
    unconfirmed_usd: float = Field(
        0, description="The part of the cost that is the worst case of calls that timed out or were abandoned."
    )
    input_tokens: int
    output_tokens: int
    mean_latency_ms: float | None
    in_batches: bool
    created_at: datetime
    status_url: str

    @property
    def completed_count(self) -> int:
        return self.total - self.pending

    def format_cost(self) -> str:
        if self.cost_usd is None or not self.unconfirmed_usd:
            return format_usd(self.cost_usd)
        return f"{format_usd(self.cost_usd)} ({format_usd(self.unconfirmed_usd)} of it for calls with no response)"


class JobProgress(BaseProgress):
    """The progress of a job, counted in calls."""

    model: str
    succeeded: int


class CallDetail(ResponseSchema):
    model: str
    reported_model: str
    request: dict[str, Any] | None = Field(description="The body of the last attempt. Null once erased.")
    reply: str = Field(description="The model's text. U+FFFD stands for a character that cannot be stored.")
    stop_reason: str
    error: str
    earlier_errors: list[str]
    attempts: int
    cached: bool
    input_tokens: int
    cache_read_tokens: int
    output_tokens: int
    cost_usd: float | None
    latency_ms: int | None
    ended_at: datetime
