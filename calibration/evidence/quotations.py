"""Find the labelled items that a judge version's wording quotes."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from django.db.models import QuerySet
from django.db.models.functions import Left

from calibration.evidence.arrays import ItemArrays
from calibration.evidence.row_arrays import build_id_range_filter
from cases.models import Item
from evalweb.queries import iter_raw_rows
from judging.models import JudgeVersion
from labeling.models import Label, Ruling

# Texts are compared by this many leading characters, so that a truncated quotation matches.
PREFIX_LENGTH = 100
# A shorter text, such as "yes", identifies an item only together with its input or as an example without one.
MIN_DISTINCTIVE_LENGTH = 24
# A text that more cases share is boilerplate, such as a refusal. Quoting it states a general rule.
MAX_CASE_COUNT = 4

_PUNCTUATION = re.compile(r"[\W_]+")


class ItemText(NamedTuple):
    item_id: int
    case_id: int
    input_prefix: str


class QuotationFinder:
    """Loads the text prefixes of the items labelled on `criterion_ids` once, for any number of versions."""

    def __init__(self, criterion_ids: list[int], items: ItemArrays) -> None:
        labels, rulings = (
            model.objects.filter(build_id_range_filter(items), criterion__in=criterion_ids).values_list(
                "item", flat=True
            )
            for model in (Label, Ruling)
        )
        self._labelled_items: QuerySet[Item] = Item.objects.filter(pk__in=labels.union(rulings, all=True))

    def find_quoted_ids(self, version: JudgeVersion) -> tuple[int, ...]:
        wording = _normalize_text(" ".join(_collect_wording(version)))
        examples = [
            text.strip(" .…") for each in version.examples for text in (each["output"], each["output_b"]) if text
        ]
        # An example that has an input quotes a short output only under that input.
        example_prefixes = {_normalize_prefix(each["output"]) for each in version.examples if not each["input"]}
        quoted_ids = self._find_excerpt_sources(examples)
        for output, texts in self._texts_by_output.items():
            if output not in wording:
                continue
            is_distinctive = len(output) >= MIN_DISTINCTIVE_LENGTH or output in example_prefixes
            if is_distinctive and len({text.case_id for text in texts}) <= MAX_CASE_COUNT:
                quoted_ids.update(text.item_id for text in texts)
            else:
                quoted_ids.update(text.item_id for text in texts if self._is_input_quoted(text, wording))
        return tuple(sorted(quoted_ids))

    @cached_property
    def _texts_by_output(self) -> dict[str, list[ItemText]]:
        prefixes = (Left(field, PREFIX_LENGTH) for field in ("case__input", "output__text", "output_b__text"))
        texts = defaultdict(list)
        for item_id, case_id, case_input, *outputs in iter_raw_rows(
            self._labelled_items.values_list("pk", "case", *prefixes)
        ):
            for output in map(_normalize_prefix, filter(None, outputs)):
                if output.strip():
                    texts[output].append(ItemText(item_id, case_id, case_input))
        return texts

    @cached_property
    def _cases_by_input(self) -> dict[str, set[int]]:
        cases = defaultdict(set)
        for texts in self._texts_by_output.values():
            for text in texts:
                cases[text.input_prefix].add(text.case_id)
        return cases

    def _is_input_quoted(self, text: ItemText, wording: str) -> bool:
        case_input = _normalize_prefix(text.input_prefix)
        return (
            bool(case_input.strip())
            and case_input in wording
            and len(self._cases_by_input[text.input_prefix]) <= MAX_CASE_COUNT
        )

    def _find_excerpt_sources(self, examples: list[str]) -> set[int]:
        """Return the items whose output contains one of `examples` at any offset."""
        sources: dict[str, dict[int, int]] = {
            text.casefold(): {} for text in examples if len(text) >= MIN_DISTINCTIVE_LENGTH
        }
        if not sources:
            return set()
        # One pass in Python is several times faster than a LIKE query for each example.
        rows = self._labelled_items.values_list("pk", "case", "output__text", "output_b__text")
        for item_id, case_id, *outputs in rows.iterator(chunk_size=500):
            text = "\0".join(filter(None, outputs)).casefold()
            for excerpt, cases_by_item in sources.items():
                if excerpt in text:
                    cases_by_item[item_id] = case_id
        return {pk for cases in sources.values() if len(set(cases.values())) <= MAX_CASE_COUNT for pk in cases}


def _collect_wording(version: JudgeVersion) -> list[str]:
    rubric = version.rubric_version.spec
    return [
        version.prompt,
        version.guidance,
        rubric.description,
        *(criterion.question for criterion in rubric.criteria),
        *(level.description for criterion in rubric.criteria for level in criterion.levels),
        *(each[field] or "" for each in version.examples for field in ("input", "output", "output_b", "reason")),
    ]


def _normalize_text(text: str) -> str:
    """Drop case and punctuation. The padding makes a substring test match whole words only."""
    return f" {_PUNCTUATION.sub(' ', text).strip().casefold()} "


def _normalize_prefix(text: str) -> str:
    """A prefix that was cut may end inside a word, so it loses its trailing boundary."""
    normalized = _normalize_text(text[:PREFIX_LENGTH])
    return normalized.rstrip() if len(text) >= PREFIX_LENGTH else normalized
