"""Every page, and every endpoint that reads."""

from typing import Any

from benchmarks.sweep.visitor import TimedClient
from testkit.crawler import crawl_pages
from testkit.routes import iter_routes

# What a route needs after its address.
QUERIES = {
    "/differences/": "?baseline_id={baseline_id}",
    "/cell/": "?case=c1",
    "gates/<int:gate_id>/report/": "?format=markdown",
}


def read_everything(owner: TimedClient, ids: dict[str, Any]) -> None:
    """Request pages before endpoints, so that pages are timed with cold caches."""

    def open_page(address: str) -> tuple[str, str]:
        reply = owner.send("GET", address)
        return reply.url.path, reply.text if "text/html" in reply.headers.get("Content-Type", "") else ""

    def open_routes(is_api: bool) -> None:
        for route in iter_routes():
            if route.is_api == is_api and set(route.parameters) <= set(ids) and "^" not in route.pattern:
                query = next((query for end, query in QUERIES.items() if route.pattern.endswith(end)), "")
                owner.send("GET", route.build_url(ids) + query.format(**ids))

    open_routes(is_api=False)
    # Links lead on to filters, further pages and fragments.
    list(crawl_pages(open_page, f"/p/default/runs/{ids['run_id']}/"))
    open_routes(is_api=True)
