"""The tune and audit split, which keeps the labels that certify a judge out of its tuning."""

from hashlib import blake2b


def is_audit_case(case_key: str) -> bool:
    """Select half of all cases by a hash of `case_key`, so the result is stable across versions and runs."""
    return bool(blake2b(case_key.encode(), digest_size=1).digest()[0] & 1)
