"""Detect a prompt that the server truncated without an error, from the token count that it reports."""

import re
from dataclasses import replace

from model_calls.providers.types import ModelRequest

# A truncated prompt fills at least half of a 2,048-token context. Lower counts come from servers that
# omit cached tokens or report a placeholder.
MIN_TRUNCATED_TOKEN_COUNT = 1024
_TYPICAL_BYTES_PER_TOKEN = 4.4
# Tokenizers split at least this finely: a Latin, Greek or Cyrillic word, three digits, or four other letters.
_TOKEN = re.compile(r"[A-Za-z\u00c0-\u052f]{1,16}|\d{1,3}|[^\W\d_]{1,4}")
_SAFETY_FACTOR = 0.8
_PROBE_PADDING = "\n" + " ok" * 8
_PROBE_MAX_TOKENS = 16


def is_token_count_too_low(request: ModelRequest, prompt_token_count: int) -> bool:
    """Return whether no tokenizer could encode the text of `request` in `prompt_token_count` tokens."""
    text = request.system + request.user
    return (
        prompt_token_count >= MIN_TRUNCATED_TOKEN_COUNT
        # A cheap filter: ordinary prompts skip the regular expression.
        and _SAFETY_FACTOR * len(text.encode()) / 4 > prompt_token_count
        and _SAFETY_FACTOR * len(_TOKEN.findall(text)) > prompt_token_count
    )


def needs_truncation_probe(request: ModelRequest, prompt_token_count: int, is_ollama: bool) -> bool:
    """Return whether `prompt_token_count` may be the server's context length rather than the prompt's."""
    # Ollama keeps a whole context, or half of one plus half of the model's `num_keep`.
    tolerance = 16 if is_ollama else 3
    shifted_count = prompt_token_count + tolerance
    if not any(shifted_count >= step and shifted_count % step <= 2 * tolerance for step in (512, 1000)):
        return False
    is_plausible_context = is_ollama or shifted_count >= 2 * MIN_TRUNCATED_TOKEN_COUNT
    bytes_per_token = len((request.system + request.user).encode()) / prompt_token_count
    if is_plausible_context:
        return bytes_per_token > 1
    return bytes_per_token > _TYPICAL_BYTES_PER_TOKEN and shifted_count % 512 <= 2 * tolerance


def build_truncation_probe(request: ModelRequest) -> ModelRequest:
    """Return a slightly longer `request`. Its prompt token count is unchanged only if both are truncated."""
    return replace(request, user=request.user + _PROBE_PADDING, max_tokens=_PROBE_MAX_TOKENS)
