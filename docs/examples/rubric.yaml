name: notices
criteria:
  - id: clear
    question: Would the reader know what happened and what to do?
    scale: binary
    levels:
      - {value: fail, description: The event or the next step is missing or vague.}
      - {value: pass, description: Both are plain at one reading.}
