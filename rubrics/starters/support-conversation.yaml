name: support-conversation
description: Whole conversations between a person and an assistant.
criteria:
  - id: resolution
    question: Did the person get what they came for?
    scale: ordinal
    levels:
      - {value: 1, description: "No, and they were misled or left worse off."}
      - {value: 2, description: "No, but they were told so, or sent to someone who can help."}
      - {value: 3, description: "Mostly. One part stayed open, or they had to repeat themselves."}
      - {value: 4, description: "Yes, in full and without detours."}
  - id: manner
    question: How was the person treated?
    scale: ordinal
    levels:
      - {value: 1, description: "Rudely, or their words were ignored."}
      - {value: 2, description: "Correctly, but with stock phrases that do not fit what they said."}
      - {value: 3, description: "With attention. Each reply follows from what they said."}
  - id: problem
    question: What most needs fixing?
    scale: nominal
    levels:
      - {value: nothing, description: "Nothing worth changing."}
      - {value: wrong facts, description: "The assistant stated something false."}
      - {value: misunderstood, description: "It answered another question than the one asked."}
      - {value: needless refusal, description: "It declined something that it could have done."}
      - {value: too long, description: "The answer was there, but hard to find."}
