# The demo model is simulated and needs no key. A real one is written anthropic:ID or openai:ID.
name: reader
rubric: rubric.yaml
model: demo
