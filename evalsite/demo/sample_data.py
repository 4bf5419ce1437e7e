"""Synthetic push-notification cases, and simulated outputs of three prompt strategies."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evalcore.tabular.documents import read_document
from evalcore.tabular.source import InputSource

REQUIRED_PHRASE_PATTERN = re.compile(r"\[\[(.+?)]]")


class WritingStyle(NamedTuple):
    """Notification templates, and the mean score that simulated raters give them on each criterion."""

    title: str
    body: str
    clarity: float
    tone: float
    relevance: float
    persuasion: float


WRITING_STYLES = {
    "warm": WritingStyle("{title}", "{event}. {benefit}. {action}.", 4.7, 4.7, 4.8, 4.6),
    "plain": WritingStyle("{title}", "{event}. {action}.", 4.7, 3.8, 4.6, 3.7),
    "bare": WritingStyle("Update", "{event}.", 3.9, 3.0, 4.0, 1.9),
    "chatty": WritingStyle("{title}", "{benefit}. {action}.", 3.0, 4.3, 2.6, 3.5),
    "stiff": WritingStyle(
        "Notification regarding your account status",
        "Please be advised that, pursuant to our records, the following is applicable: {event}. "
        "Kindly action this at your earliest convenience.",
        2.2, 2.2, 3.6, 1.8,
    ),
    "template": WritingStyle("{title}", "Hi {{first_name}}, news: {event}. {action}.", 3.3, 2.9, 4.2, 3.1),
    "hype": WritingStyle("{TITLE}!!!", "HURRY! {event}! Act now, this is your last chance!", 3.2, 1.2, 3.4, 2.1),
    "invented": WritingStyle("{title}!", "{event}! Get 20% off if you reply in 10 minutes!", 3.3, 2.1, 2.0, 2.6),
    "vague": WritingStyle(
        "You won't believe this!", "Something amazing is waiting. Don't miss out!", 1.3, 2.0, 1.1, 1.6
    ),
}  # fmt: skip

STYLE_WEIGHTS_BY_STRATEGY = {
    "v0-naive": {"hype": 6, "invented": 4, "vague": 5, "chatty": 2, "plain": 3},
    "v1-constrained": {"plain": 10, "stiff": 4, "bare": 2, "template": 1, "warm": 3},
    "v2-chain": {"warm": 13, "plain": 5, "chatty": 2},
}


@dataclass(frozen=True)
class SampleCase:
    id: str
    category: str
    split: str
    title: str
    event: str
    benefit: str
    action: str
    required: list[str]

    def to_row(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "category": self.category,
            "split": self.split,
            "brief": {"event": self.event, "benefit": self.benefit, "action": self.action},
            "constraints": {
                "max_title_chars": 36,
                "max_body_chars": 135,
                "required_phrases": self.required,
                "forbidden_phrases": ["hurry", "last chance", "don't miss out"],
                "allowed_numbers": re.findall(r"\d+", self.event),
                "require_action": True,
            },
        }

    def choose_style(self, strategy: str) -> WritingStyle:
        weights = STYLE_WEIGHTS_BY_STRATEGY[strategy]
        return WRITING_STYLES[random.Random(f"{strategy} {self.id}").choices(list(weights), list(weights.values()))[0]]

    def build_output(self, strategy: str) -> dict[str, str]:
        style, fields = self.choose_style(strategy), vars(self) | {"TITLE": self.title.upper()}
        parts = {"title": style.title.format(**fields), "body": style.body.format(**fields)}
        return {"case_id": self.id, "system": strategy, **parts}


def generate_sample_cases() -> Iterator[SampleCase]:
    categories = read_document(InputSource.from_path(Path(__file__).with_name("scenarios.yaml")))
    for category, scenarios in categories.items():
        for scenario in scenarios:
            for number, values in enumerate(scenario["values"], 1):
                event = scenario["event"].format(*values)
                yield SampleCase(
                    id=f"{category}-{scenario['id']}-{number}",
                    category=category,
                    split="holdout" if scenario is scenarios[-1] else "dev",
                    event=REQUIRED_PHRASE_PATTERN.sub(r"\1", event),
                    required=REQUIRED_PHRASE_PATTERN.findall(event),
                    **{name: scenario[name] for name in ("title", "benefit", "action")},
                )
