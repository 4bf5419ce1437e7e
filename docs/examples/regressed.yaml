# The same cases after a careless edit to the prompt. Two of them regress.
model: demo
variants:
  - id: support
    prompt: |-
      You answer for a lighting shop.
      {{input}}
cases:
  - id: damaged-lamp
    input: The lamp came with a damaged shade.
    assertions:
      - {type: contains, value: sorry}
      - {type: contains, value: refund}
      - {type: max_words, value: 30}
  - id: charged-twice
    input: I was charged twice for March.
    assertions:
      - {type: contains, value: reverse}
      - {type: max_words, value: 30}
  - id: locked-out
    input: I forgot my password.
    assertions:
      - {type: contains, value: reset}
