"""Detect unfilled template placeholders."""

import re

_PLACEHOLDER_WORD = (
    r"(?i:name|date|time|link|url|amount|number|company|customer|user|username|recipient|product|item|brand|store|"
    r"city|location|destination|address|email|phone|code|price|discount|id|firstname|lastname)"
)
_CAPITAL = "[A-ZÀ-ÖØ-Þ\u0391-\u03a9\u0400-\u042f]"
# The name inside a bracketed placeholder. It excludes "[1]", "[sic]", "[CL308]", "[see link below]" and "<b>".
_PLACEHOLDER_NAME = "(?:{})".format(
    "|".join(
        [
            rf"{_CAPITAL}{{3,30}}(?:[ _-]{_CAPITAL}{{1,30}}){{0,5}}[ _]?\d?",
            r"[A-Za-z\d]{1,30}(?:_[A-Za-z\d]{1,30}){1,5}",
            r"[a-z]{2,20}(?:[A-Z][a-z]{1,20}){1,4}",
            rf"(?:[A-Za-z']{{1,20}}[ .-]){{0,3}}{_PLACEHOLDER_WORD}(?: here| \d)?",
            r"(?i:insert|your|placeholder|name of)(?:[ -][A-Za-z']{1,20}){0,4}",
        ]
    )
)
_OPENER = re.compile(r"[{\[<%|$_]")
_PLACEHOLDER = re.compile(
    "|".join(
        [
            r"\{\{[^{}]{0,100}\}\}",
            r"\{%[^{}\n]{0,100}%\}",
            r"\$\{[^{}\n]{1,100}\}",
            r"\{ ?\w[\w. -]{0,60}(?:\[[\w'\"]{1,30}\])?(?:[:!][\w.,<>^%]{1,10}|\|[^{}\n]{1,40})?\}",
            r"\{:[\w.,<>^%]{1,10}\}",
            r"\{\{ ?[^\W\d][\w.]{0,60}",
            r"(?<!\":)(?<!\": )\{\}",
            rf"\[ ?{_PLACEHOLDER_NAME} ?\](?!\()",
            r"\[X{1,2}\](?=%)|(?<=[$€£])\[X{1,2}\]",
            r"\[\[[\w ]{0,30}[A-Za-z][\w ]{0,30}\]\]",
            r"<<[\w ]{1,60}>>",
            r"<%[^%\n]{1,100}%>",
            rf"<(?!(?:code|link|time|address)>){_PLACEHOLDER_NAME}>",
            r"\*\|\w{1,60}\|\*",
            rf"\$(?:[A-Za-z]{{1,30}}(?:_[A-Za-z\d]{{1,30}}){{1,5}}|{_PLACEHOLDER_WORD}\b|\(\w{{1,60}}\))",
            r"__[A-Z]{1,30}(?:_[A-Z]{1,30}){1,5}__|__NAME__",
            r"(?<!\d)%[A-Za-z][A-Za-z_]{2,40}%(?![\dA-Fa-f]{2})",
            r"(?<![\d%])%(?:\(\w{1,60}\)|\d\$)?(?:\.\d|0\d|l{1,2})?[sdif@](?!\w|['\u2019][^\Ws])",
        ]
    )
)


def find_placeholders(text: str) -> list[str]:
    return _PLACEHOLDER.findall(text) if _OPENER.search(text) else []
