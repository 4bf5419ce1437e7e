# Made-up support messages, for trying the matrix. The demo model needs no key to answer them.
variants:
  - id: bare
    prompt: |-
      Answer this customer:
      {{input}}
  - id: friendly
    prompt: |-
      You work in support, and you are friendly. Answer this customer:
      {{input}}
  - id: friendly-short
    prompt: |-
      You work in support, and you are friendly. Keep it short. Answer this customer:
      {{input}}
cases:
  - id: damaged-lamp
    category: refunds
    input: The lamp came damaged, and I would like my money back.
    assertions:
      - {type: contains, value: refund}
      - {type: max_words, value: 40}
      - {type: judge, value: The reply apologises.}
  - id: late-refund
    category: refunds
    input: It has been nine days. Where is my refund?
    assertions:
      - {type: contains, value: refund}
      - {type: not_contains, value: look into}
  - id: extra-charge
    category: billing
    input: My card was charged two times for one basket.
    assertions:
      - {type: regex, value: 'sorry|apolog'}
      - {type: max_words, value: 40}
  - id: end-plan
    category: billing
    input: I am moving abroad, so please cancel my plan.
    assertions:
      - {type: contains, value: cancel}
      - {type: max_words, value: 60}
  - id: locked-out
    category: account
    input: My password stopped working this morning.
    assertions:
      - {type: contains, value: reset}
      - {type: max_chars, value: 240}
  - id: gift-wrap
    category: orders
    input: Do you offer gift wrapping?
    assertions:
      - {type: contains, value: gift}
      - {type: max_words, value: 60}
