"""Detect a file's encoding and decode it."""

import re

lazy import chardet

from evalcore.errors import InputError, Problem
from evalcore.tabular.limits import MAX_FILE_BYTES, enforce_limit
from evalcore.tabular.problems import quote_value

_UNICODE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16")
# Each additional candidate makes the detector misidentify more short files.
_LEGACY_ENCODING_NAMES = {f"cp{page}": f"Windows-{page}" for page in (874, *range(1250, 1257))} | {
    "cp932": "Shift-JIS",
    "gb18030": "GBK",
    "big5hkscs": "Big5",
    "cp949": "EUC-KR",
}
_NON_ASCII_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")


def decode_text(data: bytes, file: str, notices: list[str] | None = None, encoding: str | None = None) -> str:
    """Decode `data` as UTF-8, UTF-16 or a legacy encoding. `encoding` replaces the legacy candidates."""
    enforce_limit(MAX_FILE_BYTES, len(data), "bytes", file)
    try:
        detection = chardet.detect(
            data,
            max_bytes=len(data) or 1,
            include_encodings=[*_UNICODE_ENCODINGS, *([encoding] if encoding else _LEGACY_ENCODING_NAMES)],
            compat_names=False,
            no_match_encoding=None,
        )
    except ValueError:
        message = f"unknown encoding {quote_value(encoding)}; use a name such as cp1252, latin-1 or mac-roman"
        raise InputError(message) from None
    codec = detection["encoding"] or encoding or "utf-8"
    try:
        text = data.decode(codec)
    except UnicodeDecodeError as error:
        excerpt = repr(error.object[max(error.start - 12, 0) : error.end + 12])[2:-1]
        message = f'is not valid {codec} (at "{excerpt}"); save it as UTF-8, or name its encoding (--encoding NAME)'
        raise InputError(Problem(message, file, error.object.count(b"\n", 0, error.start) + 1)) from None
    if not text or text.isspace():
        raise InputError(Problem("is empty", file))
    if codec in _LEGACY_ENCODING_NAMES and notices is not None and (word := _NON_ASCII_WORD.search(text)):
        advice = "If that is wrong, name the encoding (--encoding NAME)."
        notices.append(f"Read as {_LEGACY_ENCODING_NAMES[codec]}, which gives {word[0]!r}. {advice}")
    return text


def decode_data_file(data: bytes, file: str, notices: list[str] | None = None) -> str:
    """Decode a table or document, and reject one that was pasted with its Markdown code fence."""
    text = decode_text(data, file, notices)
    if text[:1000].lstrip().startswith("```"):
        raise InputError(Problem("begins with a code fence (```); remove it and the closing one", file, 1))
    return text
