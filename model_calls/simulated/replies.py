"""Simulated customer replies and yes-or-no grades."""

import json
import random
import re

# (keyword pattern, whether it needs an apology, answer)
TOPICS = (
    (r"refund|broken|damaged", True, "I have started your refund, and it will reach you shortly."),
    (r"charged|overcharg", True, "I will reverse the extra charge today."),
    (r"password|log ?in", False, "You can reset your password from the sign-in page."),
    (r"cancel", False, "I can cancel that for you today."),
)
PADDING = (
    "Please know that every customer matters a great deal to our whole team.",
    "If anything else comes up, just write to us at any time.",
    "We always do our very best to put things right.",
)
# Maps a pattern in a criterion to the pattern in an output that satisfies it.
QUALITY_PATTERNS = {
    r"frustrat|empath|apolog|acknowledg": r"sorry|apolog|frustrat",
    r"polite|friendly|courte|warm|kind": r"thank|please|happy|sorry",
    r"formal|professional": r"\bdear\b|regards",
}


def write_customer_reply(prompt: str, rng: random.Random) -> str:
    """Choose the topic and tone from keywords anywhere in `prompt`."""
    message = prompt.rpartition("\n")[2].rpartition(": ")[2]

    def has_keyword(pattern: str) -> bool:
        return re.search(rf"\b(?:{pattern})", prompt, re.IGNORECASE) is not None

    topics = [topic for topic in TOPICS if re.search(topic[0], prompt, re.IGNORECASE)]
    parts = [answer for _, _, answer in topics] or [f'Thanks for the details about "{_summarize_message(message)}".']
    if has_keyword("friendly|warm|kind|empath|formal|polite|apolog"):
        if any(apology for _, apology, _ in topics):
            parts.insert(0, "I am sorry, that is frustrating.")
        parts.insert(0, "Dear customer," if has_keyword("formal") else rng.choice(["Hi there!", "Hello!"]))
    else:
        parts.append("We will look into your request.")
    if not has_keyword("concise|brief|short|one sentence"):
        parts += PADDING[: 2 if has_keyword("formal") else 3]
    words = " ".join(parts).split()
    if limit := re.search(r"(\d{1,4}) words", prompt):
        words = words[: int(limit[1])]
    return json.dumps({"reply": " ".join(words)}) if has_keyword("json") else " ".join(words)


def grade_yes_no(criterion: str, output: str) -> dict[str, str]:
    criterion, output = criterion.lower(), output.lower()
    patterns = [pattern for quality, pattern in QUALITY_PATTERNS.items() if re.search(quality, criterion)]
    patterns = patterns or [word[:5] for word in re.findall(r"\w{5,}", criterion)]
    match = re.search("|".join(patterns), output) if patterns else None
    reason = f'The output has "{match[0]}".' if match else "No word in the output shows it."
    is_negated = re.search(r"\b(not|no|never|avoids?|without)\b", criterion)
    return {"reason": f"Simulated. {reason}", "answer": "yes" if bool(match) != bool(is_negated) else "no"}


def _summarize_message(message: str) -> str:
    return " ".join(message.split()[:8]).rstrip(".,!?")
