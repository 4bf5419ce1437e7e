"""Find the lines that quote text which is about to be erased."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import regex
from django.db.models import QuerySet

from cases.models import Case, Output
from labeling.models import Label, Ruling
from projects.models import Project

# A shorter word sequence may match by chance, unless it is in quotation marks.
NGRAM_LENGTH, MIN_QUOTED_WORDS = 8, 3
# A passage found in more cases than this is boilerplate, and identifies none of them.
MAX_DISTINCTIVE_CASE_COUNT = 3
# A shorter text, such as "Yes", may equal an output by chance.
MIN_DISTINCTIVE_LENGTH = 20

_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD_PATTERN = regex.compile(rf"(?V1)[{_UNSPACED_SCRIPTS}]|[\w--{_UNSPACED_SCRIPTS}]+")
_QUOTED_PATTERN = regex.compile(r"(?<!\p{Latin})[\"'“‘„«「`](.+?)[\"'”’“»」`](?!\p{Latin})")
# Ellipses in a shortened copy, and the part labels in a judge's view of a notification.
_OMISSION_PATTERN = regex.compile(r"…|\.\.\.|^(?:Title|Body): ")

type Passage = tuple[str, ...]


def find_quoting_lines(
    project: Project,
    candidates: Iterable[str],
    outputs: QuerySet[Output],
    cases: QuerySet[Case],
    max_case_count: float = MAX_DISTINCTIVE_CASE_COUNT,
    cases_only: bool = False,
) -> set[str]:
    """Return the `candidates` that quote `outputs` or `cases`. Call it before their text is blanked.

    Passages that also occur in retained text, or in more than `max_case_count` cases, are ignored. With `cases_only`,
    all outputs are ignored.
    """
    read_sources = partial(_read_case_texts, outputs.none() if cases_only else outputs, cases)
    if next(read_sources(), None) is None:
        return set()
    lines: dict[Passage, set[str]] = defaultdict(set)
    joined_lines = {line: f" {' '.join(split_words(line))} " for line in candidates}
    for line in joined_lines:
        for passage in _extract_passages(line):
            lines[passage].add(line)
    for passage in _find_short_texts(joined_lines.values(), read_sources()):
        lines[passage] |= {line for line, joined in joined_lines.items() if f" {' '.join(passage)} " in joined}
    lines = {passage: matching_lines for passage, matching_lines in lines.items() if matching_lines}
    keys_by_passage = _find_case_keys(set(lines), read_sources())
    distinctive = {passage for passage, keys in keys_by_passage.items() if len(keys) <= max_case_count}
    retained_texts = _read_case_texts(
        outputs.none() if cases_only else Output.objects.filter(run__project=project).exclude(pk__in=outputs),
        Case.objects.filter(dataset__project=project).exclude(pk__in=cases),
    )
    rubrics = (("", flatten_text(content)) for content in project.criteria.values_list("content", flat=True))
    for texts in (rubrics, retained_texts):
        distinctive -= set(_find_case_keys(distinctive, texts))
    return {line for passage in distinctive for line in lines[passage]}


def split_words(text: str) -> list[str]:
    return _WORD_PATTERN.findall(text.casefold())


def _iterate_ngrams(words: list[str], length: int) -> Iterator[Passage]:
    return zip(*(words[start:] for start in range(length)), strict=False)


def _extract_passages(line: str) -> Iterator[Passage]:
    yield from _iterate_ngrams(split_words(line), NGRAM_LENGTH)
    for quoted in map(split_words, _QUOTED_PATTERN.findall(line)):
        if MIN_QUOTED_WORDS <= len(quoted) < NGRAM_LENGTH:
            yield tuple(quoted)
    for words in map(split_words, _OMISSION_PATTERN.split(line)):
        # Shortening may have cut the last word.
        yield from filter(_is_short_passage, (tuple(words), tuple(words[:-1])))


def _is_short_passage(words: Passage) -> bool:
    return len(words) < NGRAM_LENGTH and len(" ".join(words)) >= MIN_DISTINCTIVE_LENGTH


def _find_short_texts(lines: Iterable[str], texts: Iterable[tuple[str, str]]) -> set[Passage]:
    """Return the `texts` of under `NGRAM_LENGTH` words whose words all occur in `lines`."""
    vocabulary = {word for line in lines for word in line.split()}
    passages = (tuple(split_words(text)) for _, text in (texts if vocabulary else ()))
    return {words for words in passages if _is_short_passage(words) and vocabulary.issuperset(words)}


def _find_case_keys(passages: set[Passage], texts: Iterable[tuple[str, str]]) -> dict[Passage, set[str]]:
    """Return, for each of `passages`, the keys of the cases whose `texts` contain it."""
    keys_by_passage: dict[Passage, set[str]] = defaultdict(set)
    lengths = set(map(len, passages))
    for key, text in texts if passages else ():
        words = split_words(text)
        for length in lengths:
            for passage in passages.intersection(_iterate_ngrams(words, length)):
                keys_by_passage[passage].add(key)
    return keys_by_passage


def _read_case_texts(outputs: QuerySet[Output], cases: QuerySet[Case]) -> Iterator[tuple[str, str]]:
    """Yield (case key, text) pairs. Judges' reasons are excluded, because they quote the guidance themselves."""
    yield from outputs.exclude(text="").values_list("case__key", "text").iterator()
    for key, *parts in cases.values_list("key", "brief", "input", "reference").iterator():
        yield from ((key, flatten_text(part)) for part in parts if part)
    for model in (Label, Ruling):
        notes = model.objects.filter(item__output__in=outputs).exclude(note="")
        yield from notes.values_list("item__case__key", "note").iterator()


def flatten_text(value: object) -> str:
    if isinstance(value, dict | list):
        return "\n".join(map(flatten_text, value.values() if isinstance(value, dict) else value))
    return str(value)
