"""Select a simulated writer from the prompt. The output is deterministic for each prompt and sample."""

import json
import random
import re
from typing import Any

from model_calls.simulated import notifications, replies


def simulate_generation(system: str, prompt: str, schema: dict[str, Any] | None = None, sample: int = 0) -> str:
    text = f"{system}\n{prompt}".strip()
    rng = random.Random(f"{sample}:{text}")
    if schema:
        return json.dumps(notifications.compose_notification(text, rng)._asdict(), ensure_ascii=False)
    if re.match(r"normali[sz]e\b", text, re.IGNORECASE):
        return "\n".join(f"{name}: {value}" for name, value in notifications.extract_facts(text).items())
    if re.match(r"critique\b", text, re.IGNORECASE):
        return notifications.write_critique(text)
    if re.search(r"push notification", text, re.IGNORECASE):
        return "Title: {}\nBody: {}".format(*notifications.compose_notification(text, rng))
    return replies.write_customer_reply(text, rng)
