name: side-by-side
description: Two outputs for one input, compared with each other.
criteria:
  - id: preference
    question: Which output serves the person who asked better?
    scale: pairwise
    levels:
      - {value: a, description: "It is more correct or more useful. Length alone is no merit."}
      - {value: tie, description: "They are equally good, or equally bad."}
      - {value: b, description: "It is more correct or more useful. Length alone is no merit."}
