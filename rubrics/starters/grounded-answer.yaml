name: grounded-answer
description: Answers that must rest on documents given in the input.
criteria:
  - id: grounded
    question: Do the given sources support every claim?
    scale: binary
    levels:
      - {value: fail, description: "At least one claim is missing from the sources, or contradicts them."}
      - {value: pass, description: "Every claim can be traced to the sources. Saying that they hold no answer also passes."}
  - id: complete
    question: How much of the question does it answer?
    scale: ordinal
    levels:
      - {value: 1, description: "None of it, although the sources hold the answer."}
      - {value: 2, description: "Part of it. The reader has to ask again."}
      - {value: 3, description: "All that the sources allow."}
