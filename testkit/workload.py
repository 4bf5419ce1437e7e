"""The common work: short notifications with six checks each, of which every tenth fails one."""

import json
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]

CHECKS = [
    {"type": "max_chars", "value": 140},
    {"type": "regex", "value": r"REF\d{5}"},
    {"type": "contains", "value": "parcel"},
    {"type": "contains", "value": "Tap"},
    {"type": "not_contains", "value": "FREE"},
    {"type": "not_contains", "value": "!!!"},
]
CATEGORIES = ["delivery", "returns", "billing", "account", "offers"]


def build_cases(size: int) -> list[Row]:
    return [
        {
            "id": f"c{n}",
            "input": f"Say when parcel REF{n:05d} arrives.",
            "category": CATEGORIES[n % 5],
            "assertions": CHECKS,
        }
        for n in range(size)
    ]


def build_outputs(size: int, seed: int = 0) -> list[Row]:
    pick = random.Random(seed).choice
    return [
        {
            "case_id": f"c{n}",
            "output": f"Your parcel REF{n:05d} with {pick(['wool socks', 'green tea', 'phone cables'])} is on "
            f"the van and should reach you on {pick(['Monday', 'Thursday'])}. Tap to follow it or move the day."
            + (" FREE" if n % 10 == 9 else ""),
        }
        for n in range(size)
    ]


def write_jsonl(path: Path, rows: Iterable[Row]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path
