"""Export rows for a run's outputs and cases, optionally with one column per score source."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

from evalcore.formats.score_sheets.rows import NOT_APPLICABLE, SCORED, TUNING_HEADER_PREFIX
from evalweb.queries import iter_raw_rows
from ingestion.exports.scope import CHUNK_SIZE, ExportRow, ExportScope, ScoreRecord
from ingestion.exports.score_rows import find_flagged_items
from judging.models import Judgment
from labeling.models import Label, Ruling

# Maps each header to its `Output` field.
_COLUMNS = {
    "output_id": "key",
    "case_id": "case__key",
    "system": "system",
    "input": "case__input",
    "brief": "case__brief",
    "output": "text",
    "title": "title",
    "body": "body",
    "reference": "case__reference",
    "category": "case__category",
    "split": "case__split",
    "constraints": "case__constraints",
    "assertions": "case__assertions",
    "error": "error",
    "hard_checks": "passed",
    "failed_checks": "failed_checks",
}
_PAIR_COLUMNS = {"system_a": "system", "system_b": "item__output_b__system"} | {
    "output_a": "text",
    "output_b": "item__output_b__text",
}
_OUTCOMES = {True: "passed", False: "failed", None: "unchecked"}
_SOURCE_FIELDS: dict[type[ScoreRecord], tuple[str, ...]] = {
    Label: ("rater",),
    Ruling: (),
    Judgment: ("version", "sample", "order"),
}


def get_output_columns(export: ExportScope) -> dict[str, str]:
    columns = dict(_COLUMNS)
    if export.run.has_pairs:
        single_output_headers = ("system", "output", "title", "body", "hard_checks", "failed_checks")
        return {
            header: field for header, field in columns.items() if header not in single_output_headers
        } | _PAIR_COLUMNS
    for part in ("title", "body"):
        if not export.run.outputs.exclude(**{part: None}).exists():
            del columns[part]
    return columns


def iter_output_rows(
    export: ExportScope, columns: dict[str, str], scores: ScoreColumns | None
) -> Iterator[Sequence[ExportRow]]:
    outputs = export.run.outputs.filter(export.visible).exclude(side="b").order_by("pk")
    last_id, decode = 0, lru_cache(maxsize=1024)(json.loads)  # most cases repeat the same checks
    json_indexes = [index for index, header in enumerate(columns) if header in ("brief", "constraints", "assertions")]
    while chunk := list(
        iter_raw_rows(
            outputs.filter(pk__gt=last_id).values_list("pk", "item", "erased", *columns.values())[:CHUNK_SIZE]
        )
    ):
        last_id = chunk[-1][0]
        cells = scores.load_cells([row[1] for row in chunk if row[1]]) if scores else {}
        blank = [None] * len(scores.headers) if scores else []
        rows = [[*_format_cells(row[3:], row[2], columns), *cells.get(row[1], blank)] for row in chunk]
        for row, index in product(rows, json_indexes):
            row[index] = row[index] and decode(row[index])
        yield rows


def _format_cells(row: tuple[Any, ...], is_erased: bool, columns: dict[str, str]) -> list[Any]:
    cells = list(row)
    if is_erased:
        # Distinguishes an erased output from an empty one.
        cells[list(columns).index("error")] = "its text was erased"
    if "hard_checks" in columns:
        cells[-2:] = _OUTCOMES[cells[-2]], " ".join(cells[-1].split())
    return cells


class ScoreColumns:
    """Score columns with importable headers, such as `human:tone:alice` and `model:tone:strict`."""

    def __init__(self, export: ExportScope) -> None:
        self.export = export
        keys_by_model = {
            model: sorted(model.objects.filter(item__run=export.run).values_list("criterion", *source).distinct())
            for model, source in _SOURCE_FIELDS.items()
        }
        names = {key: ("human", export.raters[key[1]][0]) for key in keys_by_model[Label]}
        names |= dict.fromkeys(keys_by_model[Ruling], ("final", "ruling"))
        names |= {key: ("model", self._format_judge_name(*key[1:])) for key in keys_by_model[Judgment]}
        self.headers = [
            f"{side}:{export.criteria[key[0]].spec.id.replace(':', ' ')}:{name.replace(':', ' ')}"
            for key, (side, name) in names.items()
        ]
        self._indexes = {key: column_index for column_index, key in enumerate(names)}
        flagged_ids = find_flagged_items(export)
        self._flags_by_index = {
            self._indexes[key]: flags for key in keys_by_model[Judgment] if (flags := flagged_ids.get((key[1], key[0])))
        }
        self.headers += [TUNING_HEADER_PREFIX + self.headers[index] for index in self._flags_by_index]
        self._models = [model for model, keys in keys_by_model.items() if keys]

    def _format_judge_name(self, version: int, sample: int, order: str) -> str:
        return f"{self.export.judges[version][0]}{f' #{sample}' if sample else ''} {order}".rstrip()

    def load_cells(self, item_ids: list[int]) -> dict[int, list[str | None]]:
        cells: dict[int, list[str | None]] = {item: [None] * len(self.headers) for item in item_ids}
        for model in self._models if item_ids else ():
            rank = () if model is Judgment else ("blind",)
            rows = self.export.load_rows(model, sorted(item_ids), "state", "score", *_SOURCE_FIELDS[model], *rank)
            if rank:
                rows = [row[:-1] for row in rows if row[-1]]
            for item, criterion, state, score, *source in rows:
                if (column_index := self._indexes.get((criterion, *source))) is not None:
                    is_answer = state in (SCORED, NOT_APPLICABLE)
                    cells[item][column_index] = (
                        self.export.criteria[criterion][score] if is_answer else f"error: {state}"
                    )
        for index, flags in enumerate(self._flags_by_index.values(), len(self._indexes)):
            for item, row in cells.items():
                row[index] = " ".join(flag for flag, ids in flags.items() if item in ids)
        return cells
