"""LLM judges: their versions, runs and judgments. This package cannot read labels.

`versions` stores a `spec`. `plans` lists the calls of a run, and `lifecycle` queues them as `model_calls` jobs.
`job_handler` builds each request (`inputs`, `prompt`), parses the response (`prompt`) and writes the
judgments (`storage`, `panels`).
"""
