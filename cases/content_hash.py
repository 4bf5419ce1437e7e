"""The identity of an item's content, independent of its run and its ids."""

from hashlib import blake2b
from typing import Any

from pydantic_core import to_json


def hash_content(
    case_key: str, item_key: str, task: Any, reference: str | None, text: str, text_b: str | None = None
) -> int:
    """Return a signed 64-bit hash of what a rater is shown. `task` is the case's brief or input.

    `case_key` replaces an empty `task` and `item_key` an empty output, so rows without text stay distinct.
    """
    parts = [task or [case_key], reference or "", [text, text_b] if text or text_b else item_key]
    return int.from_bytes(blake2b(to_json(parts), digest_size=8).digest(), signed=True)


def get_task(brief: dict[str, Any] | None, case_input: str | None) -> Any:
    """Return the `task` argument of `hash_content`, independent of the key order of `brief`."""
    return [sorted(brief.items()), case_input or ""] if brief else case_input
