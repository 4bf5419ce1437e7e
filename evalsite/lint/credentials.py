"""Detect credentials in text. Messages never include the match, because lint output goes to CI logs."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from evalcore.errors import Problem

_CREDENTIAL_FORMATS = {
    "a private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{20}",
    "a GitLab token": r"glpat-[\w-]{20}",
    "a model provider's key": r"sk-(?<![a-z]sk-)(?:(?:ant|proj|svcacct|admin)-[\w-]{16}|[A-Za-z0-9]{20})",
    "a Hugging Face token": r"hf_[A-Za-z0-9]{30}",
    "an AWS access key": r"A[KS]IA[A-Z0-9]{16}\b",
    "a Google API key": r"AIza[\w-]{35}",
    "a Slack token": r"xox[abeprs]-[A-Za-z0-9-]{10}",
    "a Stripe key": r"k_live_[A-Za-z0-9]{16}",
    "an Azure key": r"A(?:ccountKey=[A-Za-z0-9+/]{40}|ZDO[A-Za-z0-9]{4}\b)",
    "an evalsite token": r"evs_[0-9a-f]{48}",
    "a JSON web token": r"eyJ[\w-]{8,500}\.eyJ[\w-]{8,5000}\.[\w-]{8}",
}
_FORMAT_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _CREDENTIAL_FORMATS.items()}
# These keywords only introduce a value. `_is_secret` decides whether the value is a credential.
_KEYWORD_PATTERN = re.compile(
    r"""(?:(?:password|passwd|secret|token|api[_-]?key|access[_-]?key|\bpat)\\?["']?\s{0,3}[:=]\s{0,3}\\?["']?"""
    r"|\b(?:bearer|basic) )([\w+/=.~!#%^&*@-]{12,200})"
    r"|://[^\s:/@]{1,100}:([^\s@/]{6,200})@",
    re.IGNORECASE,
)
# Prefixes of `_KEYWORD_PATTERN`. Searching for literals is many times faster than for the pattern.
_KEYWORD_PREFIXES = ("passw", "secret", "token", "api", "access", "pat", "bearer ", "basic ", "://")
_PLACEHOLDER_PATTERN = re.compile(
    r"example|synthetic|placeholder|redacted|dummy|fake|your|xxxx|password|[<{$]|\*\*\*", re.IGNORECASE
)
MIN_BITS_PER_CHARACTER = 3


def find_credentials(text: str, file: str) -> Iterator[Problem]:
    lowered = text.replace("İ", "I").lower()  # preserves offsets: "İ".lower() has two characters
    keyword_matches = (
        _KEYWORD_PATTERN.match(text, prefix_match.start())
        for word in _KEYWORD_PREFIXES
        for prefix_match in re.finditer(word, lowered)
    )
    kind_by_offset = {match.start(): "a password or token" for match in keyword_matches if match and _is_secret(match)}
    kind_by_offset |= {
        match.start(): kind for kind, pattern in _FORMAT_PATTERNS.items() for match in pattern.finditer(text)
    }
    kind_by_line, line, previous_start = {}, 1, 0
    for start in sorted(kind_by_offset):
        line, previous_start = line + text.count("\n", previous_start, start), start
        kind_by_line[line] = kind_by_offset[start]
    for line, kind in kind_by_line.items():
        yield Problem(f"contains a possible credential ({kind}); replace it with <TOKEN>", file, line)


def _is_secret(match: re.Match[str]) -> bool:
    assigned_value, url_password = match.groups()
    if _PLACEHOLDER_PATTERN.search(assigned_value or url_password):
        return False
    if url_password:
        return True
    frequencies = [count / len(assigned_value) for count in Counter(assigned_value).values()]
    is_alphanumeric = any(map(str.isdigit, assigned_value)) and any(map(str.isalpha, assigned_value))
    return is_alphanumeric and -sum(share * math.log2(share) for share in frequencies) >= MIN_BITS_PER_CHARACTER
