"""Infer a rubric from the score values when no rubric file is given."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from evalcore.errors import InputError, Problem
from evalcore.formats.score_sheets.levels import BLANK, NOT_APPLICABLE_WORDS, get_criterion_mapping, normalize_level
from evalcore.rubric_spec import CriterionSpec, RubricSpec
from evalcore.scales import BINARY, NOMINAL, ORDINAL, PAIRWISE, Scale
from evalcore.tabular.cells import parse_boolean, parse_number
from evalcore.tabular.problems import format_value_list, quote_value

MAX_NOMINAL_LEVELS = 12
INFERRED_SUFFIX = " (inferred)"
# Values below this share of the labels are treated as typos, and cannot change the type of scale.
_MAX_OUTLIER_SHARE = 0.1
_COMMON_NUMERIC_LEVELS = {normalize_level(number) for number in "12345"}
_FAILURE_WORDS = frozenset({"timeout", "refused", "refusal", "invalid", "garbage", "unparseable", "null", "nan"})
# Level names with an unambiguous order, from worst to best.
_ORDERED_VOCABULARIES = [
    ordered_levels.split("|")
    for ordered_levels in (
        "fail|pass",
        "failed|passed",
        "fail|partial|pass",
        "incorrect|correct",
        "incorrect|partial|partially correct|correct",
        "wrong|right",
        "unacceptable|acceptable",
        "reject|accept",
        "rejected|accepted",
        "unsafe|safe",
        "terrible|very bad|very poor|bad|poor|fair|ok|okay|good|very good|great|excellent",
        "very low|low|medium|high|very high",
        "strongly disagree|disagree|neutral|agree|strongly agree",
    )
]


def infer_rubric(
    label_counts: Mapping[str, Counter[str]],
    judgment_counts: Mapping[str, Counter[str]],
    levels: Mapping[str, str],
    questions: Mapping[str, str],
    file: str,
    scale_range: range | None = None,
) -> RubricSpec:
    """Infer each scale from the labels and the plausible judgments. `scale_range` fixes numeric scales."""
    if label_counts and judgment_counts and label_counts.keys().isdisjoint(judgment_counts):
        human, model = map(format_value_list, (label_counts, judgment_counts))
        mismatch = f"people's columns name the criteria {human}, but the judges' name {model}"
        advice = "say what each column holds (--column HEADER=human:CRITERION:NAME)"
        raise InputError(Problem(f"{mismatch}; {advice}", file))
    criteria = []
    for key in dict.fromkeys([*label_counts, *judgment_counts]):
        labelled, judged = (
            _count_mapped_levels(side.get(key, Counter()), key, levels) for side in (label_counts, judgment_counts)
        )
        min_count = judged.total() / 20
        common = [v for v, count in judged.items() if count > min_count or v in _COMMON_NUMERIC_LEVELS]
        if labelled or judged:
            counts = labelled or Counter({value: judged[value] for value in common}) or judged
            numeric_count = sum(count for value, count in counts.items() if parse_number(value) is not None)
            if scale_range and numeric_count > counts.total() / 2:
                scale: Scale = ORDINAL
                names = list(map(str, scale_range))
            else:
                scale, names = _infer_scale(counts, common, list(judged), key, file)
            question = questions.get(key) or questions.get("") or key
            spec = {"id": key, "question": question, "scale": scale, "levels": [{"value": n} for n in names]}
            criteria.append(spec)
    if not criteria:
        raise InputError(Problem("contains no scores from which to infer a rubric", file))
    return RubricSpec.parse({"name": f"{PurePath(file).stem[:150]}{INFERRED_SUFFIX}", "criteria": criteria}, file)


def apply_scale_range(rubric: RubricSpec, scale_range: range) -> RubricSpec:
    """Return an inferred `rubric` with the levels of its numeric criteria replaced by `scale_range`."""
    document = rubric.model_dump(mode="json")
    for criterion, spec in zip(rubric.criteria, document["criteria"], strict=True):
        if criterion.scale.is_graded and parse_number(criterion.names[0]) is not None:
            spec["levels"] = [{"value": str(number)} for number in scale_range]
    return RubricSpec.parse(document)


def is_plausible_level(text: str, criterion: CriterionSpec) -> bool:
    """Return whether a judge's off-scale `text` could be a level that the inferred `criterion` lacks."""
    key = normalize_level(text)
    if parse_number(text) is not None or text[:1].isdecimal():  # `9/10` too
        return True
    if key.startswith("error") or key in _FAILURE_WORDS:
        return False
    if not criterion.scale.has_mean:
        return len(key) <= 40
    is_numeric = parse_number(criterion.names[0]) is not None
    return not is_numeric and (key.isalpha() or any(key in vocabulary for vocabulary in _ORDERED_VOCABULARIES))


def describe_scale(criterion: CriterionSpec) -> str:
    return f"{criterion.id} is {criterion.scale.describe_levels(criterion.names)}"


def _count_mapped_levels(counts: Counter[str], criterion_id: str, levels: Mapping[str, str]) -> Counter[str]:
    mapping = get_criterion_mapping(criterion_id, levels)
    level_counts: Counter[str] = Counter()
    for text, count in counts.items():
        key = normalize_level(text)
        key = normalize_level(mapping.get(key, key))
        if key not in ("", BLANK) and key not in NOT_APPLICABLE_WORDS:
            level_counts[key] += count
    return level_counts


def _infer_scale(
    counts: Counter[str], judged: list[str], all_judged: list[str], key: str, file: str
) -> tuple[Scale, list[str]]:
    """Return the scale and its level names. Outliers are excluded, so that they are reported with their lines."""

    def has_nearly_all_values(levels: Iterable[str]) -> bool:
        return sum(counts[value] for value in levels) >= (1 - _MAX_OUTLIER_SHARE) * counts.total()

    values = list(counts)
    numbers = Counter({n: count for value, count in counts.items() if (n := parse_number(value)) is not None})
    judged_numbers = [number for value in judged if (number := parse_number(value)) is not None]
    is_count = numbers.keys() - {0, 1} or (len(numbers) == len(values) == 1 and {2, 3, 4, 5} & {*judged_numbers})
    booleans = [value for value in values if parse_boolean(value) is not None or value in ("pass", "fail")]
    if has_nearly_all_values(booleans) and not (is_count and len(numbers) > len(values) / 2):
        return BINARY, list(BINARY.default_levels)
    if has_nearly_all_values(PAIRWISE.default_levels):
        return PAIRWISE, list(PAIRWISE.default_levels)
    if len(numbers) > len(values) / 2 or numbers.total() >= (1 - _MAX_OUTLIER_SHARE) * counts.total():
        all_numbers = [number for value in all_judged if (number := parse_number(value)) is not None]
        return ORDINAL, _infer_numeric_levels(numbers, all_numbers, key, file)
    vocabulary = max(_ORDERED_VOCABULARIES, key=lambda vocabulary: sum(counts[name] for name in vocabulary))
    names = vocabulary if len(vocabulary) == 2 else [name for name in vocabulary if name in {*values, *all_judged}]
    if has_nearly_all_values(vocabulary) and len(names) > 1:
        return (BINARY if len(names) == 2 else ORDINAL), names
    names = sorted(values if len(values) > 1 else {*values, *judged})
    if not 2 <= len(names) <= MAX_NOMINAL_LEVELS:
        raise _build_no_scale_error(key, names, file)
    return NOMINAL, names


def _infer_numeric_levels(numbers: Counter[float], judged: list[float], key: str, file: str) -> list[str]:
    steps = sorted(numbers)
    if len(steps) > 2 and steps[-2] <= 10 < steps[-1] - 5:
        steps.pop()  # 33 among 1 to 5 is a typo
    fractions = [step for step in steps if not step.is_integer()]
    has_single_irregular = len(irregular := [step for step in steps if step % 0.25]) == 1 and len(steps) > 2
    if sum(numbers[step] for step in fractions) < _MAX_OUTLIER_SHARE * numbers.total() or (
        has_single_irregular and irregular == fractions
    ):
        steps = [step for step in steps if step.is_integer()]  # drops a rare 3.5, or an average below the last row
    # A judge's number widens the scale up to the next usual maximum. Below 1, it may be a code for a failure.
    low, high = min(steps[0], 1), 10 if steps[-1] <= 10 else 100
    judged = [n for n in judged if low <= n <= high and (n.is_integer() or not steps[0] <= n <= steps[-1])]
    steps = sorted({*steps, *(float(math.ceil(n) if n > steps[-1] else math.floor(n)) for n in judged)})
    # Unused levels still determine the distances between the others, and short scales start at 1.
    first = 1 if 1 < steps[0] <= steps[-1] <= 10 else steps[0]
    gap = next((gap for gap in (1, 0.5, 0.25) if not any(step % gap for step in steps)), None)
    if gap and steps[-1] - first <= 100 * gap:
        steps = [first + gap * n for n in range(int((steps[-1] - first) / gap) + 1)]
    if not 2 <= len(steps) <= 101:
        raise _build_no_scale_error(key, steps, file)
    return [str(int(step)) if step.is_integer() else repr(step) for step in steps]


def _build_no_scale_error(key: str, values: Iterable[object], file: str) -> InputError:
    return InputError(
        Problem(f"cannot infer a scale for {quote_value(key)} from {format_value_list(values, 5)}; give a rubric", file)
    )
