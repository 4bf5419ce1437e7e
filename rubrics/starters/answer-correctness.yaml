name: answer-correctness
description: Short answers to factual questions, with or without a reference answer.
criteria:
  - id: correct
    question: Is the answer correct?
    scale: binary
    levels:
      - {value: fail, description: "It is wrong, dodges the question, or hedges between answers that conflict."}
      - {value: pass, description: "It is right. Other wording than the reference, or more detail, is fine."}
