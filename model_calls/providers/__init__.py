"""Send one request to one model, and price it. Nothing here needs Django or retries a transient error.

`base.ModelProvider` is the interface and `types` has its requests, responses and errors. `anthropic`,
`openai_compatible` and `local` implement it. Only those modules import an SDK.
"""
