"""The job handler for prompt reviews."""

from collections.abc import Iterator, Sequence

from model_calls.jobs.handler import CallKey, CallResult, JobHandler
from model_calls.models import Job
from model_calls.providers.types import ModelRequest
from prompts.prompt_review.findings import ReviewFinding
from prompts.prompt_review.reviewer_prompt import build_review_request, parse_findings, simulate_review
from prompts.prompt_review.suites import ReviewCase, ReviewSide, ReviewSuite


def flatten_cases(suites: Sequence[ReviewSuite]) -> list[tuple[ReviewSuite, ReviewCase]]:
    """`CallKey.subject` is an index into the returned list, and `CallKey.step` is the side."""
    return [(suite, case) for suite in suites for case in suite.cases]


def get_reviewed_side(suite: ReviewSuite, side: ReviewSide) -> ReviewSide:
    """Return "base" for an unchanged prompt, so that sampling noise cannot produce a difference."""
    return "base" if suite.base == suite.head else side


def iter_call_keys(suites: Sequence[ReviewSuite]) -> Iterator[CallKey]:
    for subject, (suite, _) in enumerate(flatten_cases(suites)):
        if not suite.missing_sides:
            for side in sorted({"base", get_reviewed_side(suite, "head")}):
                yield CallKey(subject, step=side)


class ReviewJobHandler(JobHandler):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.cases = flatten_cases([ReviewSuite.model_validate(suite) for suite in job.review.suites])

    def has_restricted_text(self) -> bool:
        return False

    def build_requests(self, keys: Sequence[CallKey]) -> list[ModelRequest]:
        entries = ((*self.cases[key.subject], key.step) for key in keys)
        return [build_review_request(getattr(suite, side), case) for suite, case, side in entries]

    def parse_response(self, key: CallKey, text: str) -> dict[str, ReviewFinding]:
        return parse_findings(self.cases[key.subject][1], text)

    def store_results(self, results: Sequence[CallResult]) -> None:
        """Store nothing: the report is built from each `Call.reply`."""

    def simulate_response(self, request: ModelRequest) -> str:
        return simulate_review(request)
