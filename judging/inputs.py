"""Load the request inputs for stored items. Only the fields listed here are read."""

from collections.abc import Iterable
from typing import Any

from cases.models import Item
from judging.models import JudgeVersion
from judging.prompt import JudgeInput, build_response_schema, format_output_text, select_criterion_specs

_CASE_FIELDS = ("case__brief", "case__input", "case__reference")
_OUTPUT_FIELDS = [f"{side}__{part}" for side in ("output", "output_b") for part in ("text", "title", "body")]


def load_judge_inputs(item_ids: Iterable[int], use_reference: bool = True) -> dict[int, JudgeInput]:
    """Return the inputs by item id, omitting erased items."""
    items = Item.objects.filter(pk__in=set(item_ids), erased=False)
    rows = items.values_list("pk", *_CASE_FIELDS, *_OUTPUT_FIELDS)
    return {
        pk: JudgeInput(
            format_output_text(*texts[:3]),
            None if texts[3] is None else format_output_text(*texts[3:]),
            brief,
            input_text,
            reference if use_reference else "",
        )
        for pk, brief, input_text, reference, *texts in rows
    }


def build_shared_request_fields(version: JudgeVersion, pairs: bool) -> dict[str, Any]:
    """Return the `ModelRequest` fields that are the same for every item."""
    return {
        "system": version.instructions["pair" if pairs else "single"],
        "schema": build_response_schema(select_criterion_specs(version.rubric_version.spec, pairs)),
        "effort": version.effort,
        "max_tokens": version.max_tokens,
    }
