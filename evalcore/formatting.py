"""Text formatting shared by commands and reports."""


def format_usd(usd: float | None) -> str:
    """Format a cost so that neither an unknown nor a small amount appears as zero."""
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "under 0.0001 USD"
    return f"{usd:,.{4 if 0 < usd < 0.1 else 2}f} USD"


def replace_control_characters(line: str) -> str:
    """Replace each non-printable character of `line` with a space, to prevent terminal escape injection."""
    return "".join(character if character.isprintable() else " " for character in line)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
