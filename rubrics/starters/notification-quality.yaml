name: notification-quality
description: Push notifications and other short messages written from a brief.
criteria:
  - id: clarity
    question: Can the reader tell at a glance what happened and what to do?
    scale: ordinal
    levels:
      - {value: 1, description: "Garbled or unfinished. The reader cannot tell what it is about."}
      - {value: 2, description: "The subject can be guessed, but the main fact is vague or buried."}
      - {value: 3, description: "Clear on a second reading. Wordy, or the main fact comes late."}
      - {value: 4, description: "Clear on first reading, with a few words to spare."}
      - {value: 5, description: "The title alone gives the news, and every word of the body is needed."}
  - id: tone
    question: Does the voice suit the situation?
    scale: ordinal
    levels:
      - {value: 1, description: "It shouts, scolds or frightens, or jokes about bad news."}
      - {value: 2, description: "Hype or false urgency, such as stacked exclamation marks."}
      - {value: 3, description: "Inoffensive, but stiff, robotic or a little too eager."}
      - {value: 4, description: "Polite and direct, and no more urgent than the facts."}
      - {value: 5, description: "What a considerate person would say at this very moment."}
  - id: relevance
    question: Does it give the facts of the brief that matter to this reader?
    scale: ordinal
    levels:
      - {value: 1, description: "It contradicts the brief, or is about something else."}
      - {value: 2, description: "Generic enough to send to anyone, or it invents a detail."}
      - {value: 3, description: "It names the event, but leaves out a detail that the reader needs."}
      - {value: 4, description: "Every needed detail is there, along with something that is not needed."}
      - {value: 5, description: "Exactly the details that the reader needs, all from the brief."}
  - id: persuasion
    question: Does it give an honest reason to take the next step?
    scale: ordinal
    levels:
      - {value: 1, description: "It misleads or pressures. The reader might turn notifications off."}
      - {value: 2, description: "No next step, and no reason to open it."}
      - {value: 3, description: "A vague next step, such as 'tap here' or 'learn more'."}
      - {value: 4, description: "A specific next step, though the gain is left unsaid."}
      - {value: 5, description: "A specific, easy next step, and it is plain why it is worth taking now."}
