"""The engine through which judging, generation and prompt review call language models.

`providers` sends one request to one model. `jobs` runs many as a durable job, with leases, retries, a cache and
budgets, and `models` holds its tables. `templating` and `delimiters` build prompt text, and `simulated` generates
text for the offline `demo` model.
"""
