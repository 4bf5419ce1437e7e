"""Limit the criteria per page, so that a page meets its 300 ms target when no estimate is cached."""

from typing import Any

from django.core.paginator import Page, Paginator

from calibration.estimates.result_cache import CacheKeyBuilder
from calibration.estimates.selectors import are_estimates_cached, estimate_run
from cases.models import Run

# Cost is in scores processed. Each judge has a fixed cost, and the labels cost as much as two judges.
MAX_PAGE_COST, FIXED_COST_PER_JUDGE, LABEL_COST_IN_JUDGES = 1_500_000, 18_000, 2
# Lower, since the run page has other sections. Loading a run's items costs as much as two judges.
MAX_INLINE_COST = 500_000


def paginate_criteria(criterion_ids: list[int], page_number: str | None, *runs: Run) -> Page:
    page_size = max(1, MAX_PAGE_COST // sum(map(_estimate_cost, runs)))
    return Paginator(criterion_ids, page_size).get_page(page_number)


def build_estimates_context(run: Run, page_number: str | None = None, defer_if_slow: bool = False) -> dict[str, Any]:
    """Return the context of `estimates/scores.html`. `estimates` is None if it is deferred."""
    cache_keys = CacheKeyBuilder(run.project)
    page = paginate_criteria(cache_keys.list_criterion_ids(run), page_number, run)
    slow = defer_if_slow and len(page) * _estimate_cost(run) + 2 * run.item_count > MAX_INLINE_COST
    ready = not slow or are_estimates_cached(run, cache_keys, list(page))
    estimates = estimate_run(run, cache_keys, list(page)) if ready else None
    return {"run": run, "page": page, "estimates": estimates}


def _estimate_cost(run: Run) -> int:
    """Return the cost of estimating one criterion of `run`."""
    judge_count = run.judgment_sets.values("version").distinct().count()
    return (run.item_count + FIXED_COST_PER_JUDGE) * (judge_count + LABEL_COST_IN_JUDGES)
