"""Unicode-aware counting, normalization and whole-word phrase matching."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

lazy import regex

# Han and kana, then the scripts that run words together or attach particles: Thai, Lao, Tibetan, Myanmar,
# Khmer and Hangul.
_IDEOGRAPHS = "\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_UNSPACED = f"[{_IDEOGRAPHS}\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\uac00-\ud7af]"
_CONFUSABLES = (
    dict.fromkeys("\u2018\u2019\u02bc", "'") | dict.fromkeys("\u201c\u201d", '"') | {"\u2212": "-", "\u0131": "i"}
)
# Variation selectors, the grapheme joiner, the Arabic stretch mark, and vowel points that writers may leave out.
_IGNORABLE = re.compile("[\ufe00-\ufe0f\u034f\u0640\u064b-\u0652\u05b0-\u05bc\u05c1\u05c2]")
# Spaces that separate no words.
_OPTIONAL_SPACE = re.compile(f" (?:(?=[{_IDEOGRAPHS}])|(?<=[{_IDEOGRAPHS}] ))")


def count_characters(text: str) -> int:
    """Count grapheme clusters: a flag, an emoji sequence or an accented letter is one."""
    if text.isascii():
        return len(text) - text.count("\r\n")
    # Replace flags first: `regex` takes quadratic time on a run of regional indicators.
    return len(regex.findall(r"\X", regex.sub(r"\p{Regional_Indicator}{2}", "#", text)))


def measure_length(text: str) -> int:
    """Return the NFC length of `text`. It is faster than `count_characters`, for comparing output sizes."""
    return len(normalize_unicode(text, case_sensitive=True))


def count_words(text: str) -> int:
    """Count whitespace-separated words. As in word processors, each Chinese or Japanese character is one."""
    if text.isascii():
        return len(text.split())
    return len(re.sub(f"[{_IDEOGRAPHS}][\u3001\u3002\uff01\uff0c\uff1f]?", " x ", text).split())


def normalize_unicode(text: str, case_sensitive: bool) -> str:
    """Return `text` in NFC with LF line breaks, case-folded unless `case_sensitive`."""
    text = text.replace("\r\n", "\n")
    if text.isascii():
        return text if case_sensitive else text.lower()
    text = text if case_sensitive else text.casefold().replace("i\u0307", "i")
    if len(text) < 500:
        return unicodedata.normalize("NFC", text)
    # Normalize in chunks that end on a whole letter: reordering a long run of combining marks is quadratic.
    chunks = regex.findall(r"(?s).{1,200}[\p{M}\u1160-\u11ff]{0,30}", text)
    return "".join(unicodedata.normalize("NFC", chunk) for chunk in chunks)


@lru_cache(maxsize=16_384)
def _normalize_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or _IGNORABLE.match(character):
        return ""
    if category == "Pd":
        return "-"
    if category in ("So", "No"):  # NFKC would join a trademark or footnote sign to the previous word
        return character
    return _CONFUSABLES.get(character) or unicodedata.normalize("NFKC", character)


def fold_text(text: str) -> str:
    """Normalize case, whitespace, character width and quotation marks, and remove invisible characters."""
    if text.isascii():
        return " ".join(text.lower().split()).replace(" %", "%")
    text = " ".join(normalize_unicode("".join(map(_normalize_character, text)), False).split())
    return _OPTIONAL_SPACE.sub("", text).replace(" %", "%")


def _is_word_character(character: str) -> bool:
    if character.isascii():
        return character.isalnum()
    category = unicodedata.category(character)
    return (category[0] in "LM" or category == "Nd") and not re.match(_UNSPACED, character)


def _is_token_continued(edge_character: str, adjacent: str) -> bool:
    """Return whether a word or number continues past `edge_character` into the two `adjacent` characters."""
    if not adjacent:
        return False
    if adjacent[0] in ".,":
        return edge_character.isdigit() and adjacent[1:].isdigit()
    return _is_word_character(adjacent[0]) and _is_word_character(edge_character)


def find_phrase_offsets(phrase: str, text: str) -> Iterator[int]:
    """Yield each offset at which `phrase` occurs in `text` as whole words. Both must be folded."""
    start = text.find(phrase) if phrase else -1
    while start >= 0:
        end = start + len(phrase)
        before, after = text[max(start - 2, 0) : start][::-1], text[end : end + 2]
        negated = after == "'t" and phrase[-1] == "n" and not text[end + 2 : end + 3].isalpha()  # "won't"
        if not (negated or _is_token_continued(phrase[0], before) or _is_token_continued(phrase[-1], after)):
            yield start
        start = text.find(phrase, start + 1)


fold_phrase = lru_cache(maxsize=16_384)(fold_text)


def contains_phrase(text: str, phrase: str) -> bool:
    """Return whether `text`, which must be folded, contains `phrase` as whole words."""
    phrase = fold_phrase(phrase)
    return phrase in text and next(find_phrase_offsets(phrase, text), None) is not None
