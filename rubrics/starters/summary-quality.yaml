name: summary-quality
description: Summaries of a text given in the input.
criteria:
  - id: faithful
    question: Is everything in the summary true to the source?
    scale: binary
    levels:
      - {value: fail, description: "It adds or changes a fact, name or number, or states as certain what was not."}
      - {value: pass, description: "Each statement is in the source, or follows plainly from it."}
  - id: coverage
    question: Does it keep what matters most?
    scale: ordinal
    levels:
      - {value: 1, description: "It misses the main point."}
      - {value: 2, description: "It has the main point, but drops something that changes its meaning."}
      - {value: 3, description: "It drops only a point of some interest."}
      - {value: 4, description: "A reader could act on it without opening the source."}
  - id: concision
    question: Is it as short as it can be?
    scale: ordinal
    levels:
      - {value: 1, description: "Half of it could go."}
      - {value: 2, description: "A sentence or two could go."}
      - {value: 3, description: "Nothing could go without loss."}
