"""schemathesis hooks that replace generated names by existing ones, so that requests pass name resolution."""

from typing import Any

import schemathesis

SAMPLE = {
    "run": "v1-constrained",
    "runs": ["v1-constrained"],
    "baseline": "v0-naive",
    "judge": "demo",
    "model": "demo",
    "rubric": "notification-quality",
    "criterion": "tone",
    "criterion_id": 1,
    "version_id": 1,
    "run_id": 1,
}


def _substitute_real_names(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    return {key: SAMPLE[key] if type(value) is type(SAMPLE.get(key, ...)) else value for key, value in values.items()}


@schemathesis.hook
def map_body(context: Any, body: Any) -> Any:
    return _substitute_real_names(body)


@schemathesis.hook
def map_query(context: Any, query: Any) -> Any:
    return _substitute_real_names(query)
