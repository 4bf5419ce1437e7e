"""Load evidence from files, without a database."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from calibration.evidence.arrays import (
    CategoricalColumn,
    Evidence,
    ItemArrays,
    JudgeScores,
    JudgmentArrays,
    LabelArrays,
    RaterIdentity,
)
from calibration.evidence.assembly import assemble_evidence
from cases.checks.grading import join_title_and_body
from cases.checks.text import measure_length
from cases.content_hash import hash_content
from cases.parsers import OutputRow, parse_outputs, read_outputs
from cases.splits import is_audit_case
from evalcore.errors import InputError
from evalcore.formats.score_sheets import LabelRow, ParsedScores, read_rubric, read_scores, read_sheet
from evalcore.formats.score_sheets.rows import (
    NOT_APPLICABLE,
    JudgmentRows,
    RecordedDraw,
    build_declared_draw,
    reconstruct_draws,
)
from evalcore.rubric_spec import CriterionSpec
from evalcore.stats.aggregation import Flags
from evalcore.stats.round_weights import PRELABELLED_STRATUM, SamplingRound
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.problems import ProblemCollector, quote_value
from evalcore.tabular.source import InputSource


@dataclass(frozen=True)
class FileEvidence:
    """The evidence for each criterion, plus the parsed rows, which hold the notes and reasons."""

    evidence: list[Evidence]
    scores: ParsedScores


def read_evidence(
    rubric: InputSource | None,
    labels: InputSource,
    judgments: InputSource | None,
    outputs: InputSource | None = None,
    *,
    layout: TableLayout | None = None,
    random: bool = False,
) -> FileEvidence:
    """`random` declares the labelled items a simple random sample. Callers must display `scores.notices`."""
    spec = read_rubric(rubric) if rubric else None
    scores = read_scores(labels, judgments, spec, layout) if judgments else read_sheet(labels, spec, layout)
    if outputs is None:
        return _build_file_evidence(scores, _infer_items(scores), random)
    rows = read_outputs(outputs, layout, require_text=False, notices=scores.notices)
    known_ids = {row.output_id for row in rows}
    human_rows = [*scores.labels, *scores.rulings]
    _check_output_ids(((row.line, row.output_id) for row in human_rows), known_ids, labels, outputs)
    judged_ids = zip(scores.judgments.line, scores.judgments.output_id, strict=True)
    _check_output_ids(judged_ids, known_ids, judgments or labels, outputs)
    return _build_file_evidence(scores, _build_items(_drop_failed_outputs(rows, scores)), random)


def _drop_failed_outputs(outputs: list[OutputRow], scores: ParsedScores) -> list[OutputRow]:
    if not (generated := [row for row in outputs if not row.error]):
        raise InputError("Every output has a generation error, so there is nothing to measure.")
    scores.filter_generated_outputs({row.output_id for row in generated})
    return generated


def _build_file_evidence(scores: ParsedScores, items: ItemArrays, random: bool) -> FileEvidence:
    index_by_key = dict(zip(items.key, range(len(items)), strict=True))
    simulated = {row.rater for row in scores.labels if row.simulated}
    rater_index = {name: index for index, name in enumerate(sorted({row.rater for row in scores.labels}))}
    raters = tuple(RaterIdentity(name, name in simulated) for name in rater_index)
    labels, rulings = _group_by_criterion(scores.labels), _group_by_criterion(scores.rulings)
    judge_scores = _build_judge_scores(scores.judgments, scores.rubric.criteria, index_by_key)
    flags = scores.judgments.group_tuning_flags()
    for index, judge in enumerate(judge_scores):
        if keys := flags.get((judge.name, judge.simulated, judge.criterion.id)):
            ids_by_flag = {flag: [index_by_key[key] for key in keys[flag]] for flag in keys}
            judge_scores[index] = judge.apply_tuning_flags(ids_by_flag)
    recorded = reconstruct_draws(scores.inclusions)
    draws, results = _build_rounds(scores, recorded, index_by_key, random), []
    for criterion in scores.rubric.criteria:
        label_arrays = LabelArrays.from_rows(
            (row_index, index_by_key[row.output_id], rater_index[row.rater], row.score, row.blind)
            for row_index, row in enumerate(labels[criterion.id])
        )
        ruling_arrays = LabelArrays.from_rows(
            (row_index, index_by_key[row.output_id], 0, row.score, row.blind)
            for row_index, row in enumerate(rulings[criterion.id])
        )
        judges = tuple(judge for judge in judge_scores if judge.criterion is criterion)
        criterion_rounds = [
            each.select_picks(each.strata != PRELABELLED_STRATUM)
            for draw, each in draws
            if draw.has_criterion(criterion.id)
        ]
        criterion_rounds = [each for each in criterion_rounds if len(each.rows)]
        evidence = assemble_evidence(
            criterion, items, raters, label_arrays, ruling_arrays, judges, {0: len(items)}, criterion_rounds
        )
        picked_keys = {
            key
            for draw in recorded
            if draw.has_criterion(criterion.id)
            for key, probability, _ in draw.picks
            if not probability
        }
        picked = np.array(sorted(index_by_key[key] for key in picked_keys & index_by_key.keys()), np.int64)
        results.append(replace(evidence, picked=picked))
    return FileEvidence(results, scores)


def _group_by_criterion(rows: Iterable[LabelRow]) -> dict[str, list[LabelRow]]:
    groups: dict[str, list[LabelRow]] = defaultdict(list)
    for row in rows:
        groups[row.criterion].append(row)
    return groups


def _check_output_ids(
    ids: Iterable[tuple[int, str]], known_ids: set[str], source: InputSource, outputs: InputSource
) -> None:
    problems = ProblemCollector(source.name)
    for line, output_id in ids:
        if output_id not in known_ids:
            problems.add(f"{outputs.name} has no output {quote_value(output_id)}", line, "output_id")
    problems.raise_if_any()


def _build_rounds(
    scores: ParsedScores, recorded: list[RecordedDraw], index_by_key: dict[str, int], random: bool
) -> list[tuple[RecordedDraw, SamplingRound]]:
    """Return the random draws among `recorded`, or else one declared draw if `random` is set."""
    draws = [draw for draw in recorded if any(probability for _, probability, _ in draw.picks)]
    if random and not draws:
        draws = [build_declared_draw([*scores.labels, *scores.rulings], len(index_by_key))]
    rounds = []
    for draw in draws:
        if drawn := [
            (index_by_key[key], probability, stratum)
            for key, probability, stratum in draw.picks
            if probability and key in index_by_key
        ]:
            rows, probabilities, strata = map(np.array, zip(*sorted(drawn), strict=True))
            frame = np.full(len(index_by_key), draw.population is None)
            frame[[index_by_key[key] for key in draw.population or () if key in index_by_key]] = True
            frame[rows] = strata != PRELABELLED_STRATUM
            rounds.append((draw, SamplingRound(frame, rows, probabilities, strata)))
    return rounds


def _infer_items(scores: ParsedScores) -> ItemArrays:
    """Build items without an outputs file: from a combined sheet, or else from output and case ids only."""
    if scores.output_sheet:
        outputs = parse_outputs(*scores.output_sheet, require_text=False)
        return _build_items(_drop_failed_outputs(outputs, scores))
    labelled = (row.output_id for row in chain(scores.labels, scores.rulings))
    keys = list(dict.fromkeys(chain(scores.judgments.output_id, labelled)))
    return _build_minimal_items(keys, map(scores.cases.get, keys, keys, strict=False))


def _build_minimal_items(keys: list[str], case_keys: Iterable[str]) -> ItemArrays:
    size, case = len(keys), CategoricalColumn.from_values(case_keys)
    empty_names, unknown = CategoricalColumn(("",), np.zeros(size, np.int64)), np.full(size, np.nan)
    return ItemArrays(
        id=np.arange(size),
        key=np.array(keys, object),
        run=np.zeros(size, np.int64),
        case=case,
        category=empty_names,
        system=empty_names,
        author=empty_names,
        author_b=empty_names,
        length=unknown,
        length_b=unknown,
        passed=unknown,
        audit=np.fromiter(map(is_audit_case, case.names), bool)[case.codes],
    )


def _build_items(outputs: Sequence[OutputRow]) -> ItemArrays:
    return replace(
        _build_minimal_items([row.output_id for row in outputs], (row.case_id for row in outputs)),
        category=CategoricalColumn.from_values(row.category for row in outputs),
        system=CategoricalColumn.from_values(row.system for row in outputs),
        author=CategoricalColumn.from_values(row.system_a or row.system for row in outputs),
        author_b=CategoricalColumn.from_values(row.system_b for row in outputs),
        length=np.array(list(map(_measure_first_output, outputs)), float),
        length_b=np.array([_measure_length(row.output_b) for row in outputs], float),
        content=np.fromiter(map(_hash_row, outputs), np.int64, len(outputs)),
    )


def _hash_row(row: OutputRow) -> int:
    text = row.output_a or row.output or join_title_and_body(row.title, row.body)
    return hash_content(row.case_id, row.output_id, row.input, row.reference, text, row.output_b)


def _measure_first_output(row: OutputRow) -> int | None:
    return _measure_length(row.output if row.output_a is None else row.output_a, row.title, row.body)


def _measure_length(text: str | None, title: str | None = None, body: str | None = None) -> int | None:
    return None if text is title is body is None else measure_length(text or join_title_and_body(title, body))


def _build_judge_scores(
    rows: JudgmentRows, criteria: list[CriterionSpec], index_by_key: dict[str, int]
) -> list[JudgeScores]:
    """Group `rows` by criterion, then by judge name."""
    judgments = JudgmentArrays(
        item=np.fromiter(map(index_by_key.__getitem__, rows.output_id), np.int64, len(rows)),
        score=np.array(rows.score, float),
        sample=np.fromiter(rows.sample, np.int64, len(rows)),
        swapped=_match_column(rows.order, "ba"),
        declined=_match_column(rows.state, NOT_APPLICABLE),
    )
    judge = CategoricalColumn.from_values(rows.judge)
    criterion_column = CategoricalColumn.from_values(rows.criterion)
    results = []
    for criterion in (each for each in criteria if each.id in criterion_column.names):
        criterion_rows = np.flatnonzero(criterion_column.codes == criterion_column.names.index(criterion.id))
        for code, name in enumerate(judge.names):
            if len(judge_rows := criterion_rows[judge.codes[criterion_rows] == code]):
                size, simulated = len(index_by_key), rows.simulated[judge_rows[0]]
                results.append(JudgeScores(name, criterion, size, judgments[judge_rows], simulated=simulated))
    return results


def _match_column(column: Sequence[str], value: str) -> Flags:
    return np.array(column, object) == value if value in column else np.zeros(len(column), bool)
