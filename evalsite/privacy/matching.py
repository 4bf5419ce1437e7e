"""Find the text of a case elsewhere in its project: exact copies, and possible paraphrases."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Q, QuerySet
from pydantic import Field

from cases.models import Case, Output, Split
from evalcore.schema import ResponseSchema
from evalsite.privacy.lines import LineLocations, hash_line
from evalsite.privacy.quotations import (
    MAX_DISTINCTIVE_CASE_COUNT,
    MIN_DISTINCTIVE_LENGTH,
    NGRAM_LENGTH,
    flatten_text,
    split_words,
)
from projects.models import Project

MAX_POSSIBLE_MATCHES = 50
MAX_EXCERPT_LENGTH = 300
MIN_RARE_WORD_LENGTH = 4
CASE_ID_PREFIX = "case-"


class PossibleMatch(ResponseSchema):
    id: str = Field(description="To erase it, send the request again with this id in `also`.")
    location: str
    excerpt: str = Field(description="Empty for a holdout case.")


class StoredText(NamedTuple):
    field_name: str  # task, reference or output
    text: str
    case_id: int
    dataset_id: int
    case_key: str
    output_id: int | None = None
    generation_id: int | None = None


@dataclass
class TextMatches:
    case_ids: set[int] = field(default_factory=set)  # their task or reference holds the text
    output_ids: set[int] = field(default_factory=set)  # only the output holds it
    similar: list[tuple[int, StoredText]] = field(default_factory=list)  # with the count of shared rare words
    rare_words: set[str] = field(default_factory=set)


def find_matches(project: Project, cases: QuerySet[Case]) -> TextMatches:
    """Compare the text of `cases` and their outputs with every other text in `project`, in one pass.

    A text in more than `MAX_DISTINCTIVE_CASE_COUNT` other cases of one dataset is boilerplate, and matches nothing.
    """
    sources = {(each.field_name, _join_words(split_words(each.text))) for each in _read_texts(cases)}
    sources = {(name, text) for name, text in sources if text.strip()}
    source_words = {word for _, text in sources for word in text.split()}
    if not sources:
        return TextMatches()
    # A shorter text is a copy only if it is the whole task: a short answer may be the same by chance.
    passages = {text: set(text.split()) for _, text in sources if len(text.split()) >= NGRAM_LENGTH}
    tasks = {text for name, text in sources if name == "task" and len(text.strip()) >= MIN_DISTINCTIVE_LENGTH}
    copies: dict[str, list[StoredText]] = defaultdict(list)
    keys_by_word: dict[str, set[str]] = defaultdict(set)
    candidates: list[tuple[StoredText, set[str], int]] = []
    for stored in _read_texts(Case.objects.filter(dataset__project=project).exclude(pk__in=cases)):
        words = split_words(stored.text)
        if not (shared := source_words.intersection(words)):
            continue
        joined = _join_words(words)
        for passage, passage_words in passages.items():
            if passage_words <= shared and passage in joined:
                copies[passage].append(stored)
        if stored.field_name == "task" and joined in tasks:
            copies[joined].append(stored)
        rare = {word for word in shared if len(keys_by_word[word]) <= MAX_DISTINCTIVE_CASE_COUNT}
        for word in rare:
            keys_by_word[word].add(stored.case_key)
        if rare:
            candidates.append((stored, rare, len(set(words))))
    matches = TextMatches()
    case_texts = {text for name, text in sources if name != "output"}
    for text, occurrences in copies.items():
        case_counts = Counter(
            dataset_id for dataset_id, _ in {(copy.dataset_id, copy.case_key) for copy in occurrences}
        )
        for occurrence in occurrences:
            # A model that wrote the same output for another case did so without seeing this one.
            is_independent = occurrence.generation_id and text not in case_texts
            if is_independent or max(case_counts.values()) > MAX_DISTINCTIVE_CASE_COUNT:
                matches.similar.append((0, occurrence))
            elif occurrence.output_id:
                matches.output_ids.add(occurrence.output_id)
            else:
                matches.case_ids.add(occurrence.case_id)
    rubric_words = split_words(flatten_text(list(project.criteria.values_list("content", flat=True))))
    matches.rare_words = {
        word
        for word in source_words.difference(rubric_words)
        if len(keys_by_word[word]) <= MAX_DISTINCTIVE_CASE_COUNT
        and (len(word) >= MIN_RARE_WORD_LENGTH or not word.isascii())
    }
    for stored, shared, word_count in candidates:
        if _is_similar(shared_count := len(shared & matches.rare_words), word_count):
            matches.similar.append((shared_count, stored))
    return matches


def list_possible_matches(project: Project, matches: TextMatches, lines: LineLocations) -> list[PossibleMatch]:
    """Return the `lines` and other cases that share rare words with the erased text, the most similar first."""
    scored = []
    for line, locations in lines.items():
        words = set(split_words(line))
        if _is_similar(shared_count := len(words & matches.rare_words), len(words)):
            scored.append((shared_count, hash_line(line), ", ".join(sorted(locations)), line))
    dataset_names = dict(project.datasets.values_list("pk", "name"))
    holdout = Case.objects.filter(dataset__project=project, split=Split.HOLDOUT)
    holdout_ids = set(holdout.values_list("pk", flat=True))
    for shared_count, stored in matches.similar:
        if stored.case_id not in matches.case_ids and stored.output_id not in matches.output_ids:
            location = f"{stored.field_name} of the case {stored.case_key} in {dataset_names[stored.dataset_id]}"
            excerpt = "" if stored.case_id in holdout_ids else stored.text
            scored.append((shared_count, f"{CASE_ID_PREFIX}{stored.case_id}", location, excerpt))
    matches_by_id: dict[str, PossibleMatch] = {}
    for _, match_id, location, text in sorted(scored, key=lambda entry: -entry[0]):
        if match_id not in matches_by_id and len(matches_by_id) < MAX_POSSIBLE_MATCHES:
            matches_by_id[match_id] = PossibleMatch(id=match_id, location=location, excerpt=text[:MAX_EXCERPT_LENGTH])
    return list(matches_by_id.values())


def _is_similar(shared_count: int, word_count: int) -> bool:
    """Whether a text of `word_count` distinct words shares enough rare words: two, and more if it is long."""
    return shared_count >= min(max(2, word_count / 10), 5)


def _join_words(words: list[str]) -> str:
    """Padded with spaces, so that a substring test matches whole words."""
    return f" {' '.join(words)} "


def _read_texts(cases: QuerySet[Case]) -> Iterator[StoredText]:
    for case_id, dataset_id, key, brief, text, reference in cases.values_list(
        "pk", "dataset_id", "key", "brief", "input", "reference"
    ).iterator():
        parts = [("task", flatten_text(brief or "")), ("task", text), ("reference", reference)]
        yield from (StoredText(name, part, case_id, dataset_id, key) for name, part in parts if part)
    outputs = Output.objects.filter(~Q(text=""), case__in=cases)
    columns = ("text", "case_id", "case__dataset_id", "case__key", "pk", "run__generation")
    for row in outputs.values_list(*columns).iterator():
        yield StoredText("output", *row)
