"""Export rows for labels and judgments, which import again without loss."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Any

from evalcore.formats.score_sheets.rows import EARLIER_AUDIT, EXCLUDED, NOT_APPLICABLE, QUOTED, SCORED, TUNED
from evalcore.stats.round_weights import PRELABELLED_STRATUM
from ingestion.exports.scope import ExportRow, ExportScope
from judging.models import Judgment
from labeling.models import Draw, Label, Ruling
from labeling.pending import find_pending_item_ids
lazy from calibration.evidence.selectors import load_run_evidence  # loads NumPy

LABEL_HEADERS = (
    *("output_id", "criterion", "rater", "score", "note"),
    *("blind", "ruling", "simulated", "order", "labelled_at", "draws"),
)
JUDGMENT_HEADERS = (
    *("output_id", "criterion", "judge", "score", "sample", "order"),
    *("reason", "error", "state", "simulated", "tuning_status"),
)
_LABEL_FIELDS = ("score", "note", "blind", "created_at")


def iter_label_rows(export: ExportScope, history: bool) -> Iterator[list[ExportRow]]:
    draws = _build_inclusions(export)
    for item_ids in export.iter_item_chunks():
        labels = export.load_rows(Label, item_ids, "rater", "swapped", *_LABEL_FIELDS)
        # Omit raters created after the export started.
        labels = [row for row in labels if row[2] in export.raters]
        rulings = export.load_rows(Ruling, item_ids, *_LABEL_FIELDS)
        records = labels + [(item, criterion, None, None, *rest) for item, criterion, *rest in rulings]
        rows: list[ExportRow] = []
        for item, criterion, rater, swapped, score, note, blind, time in (
            records if history else filter_current_rows(records)
        ):
            names = export.criteria[criterion]
            name, simulated = export.raters[rater] if rater else ("ruling", False)
            order = ("ba" if swapped else "ab") if rater and names.spec.scale.is_pairwise else None
            label = export.items[item], names.spec.id, name, names[score], note
            rows.append((*label, blind, not rater, simulated, order, time.isoformat(), draws.get(item)))
        yield rows


def filter_current_rows(rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Return the last blind and the last non-blind row for each item, criterion and rater, in their order."""
    last = {(*row[:3], row[6]): index for index, row in enumerate(rows)}
    return [rows[index] for index in sorted(last.values())]


def _build_inclusions(export: ExportScope) -> dict[int, list[dict[str, Any]]]:
    """Return the `Inclusion` records of each labelled item, which describe how it was sampled."""
    keys, run = export.items, export.run
    draws = list(Draw.objects.filter(runs=run).order_by("pk"))
    labelled = {
        item
        for model in ((Label, Ruling) if draws else ())
        for item in model.objects.filter(item__run=run).values_list("item", flat=True).distinct()
    }
    inclusions = defaultdict(list)
    for number, draw in enumerate(draws, 1):
        picks = [pick for pick in _get_reached_picks(draw) if pick[0] in keys]
        labelled_picks = [pick for pick in picks if pick[0] in labelled]
        unlabelled = [(keys[item], *rest) for item, *rest in picks if item not in labelled]
        population = [keys[item] for item in draw.population_ids if item in keys]
        criterion_keys = [
            export.criteria[criterion.pk].spec.id
            for criterion in draw.criteria.all()
            if criterion.pk in export.criteria
        ]
        for index, (item, probability, stratum) in enumerate(labelled_picks):
            share = slice(index, None, len(labelled_picks))
            inclusion = {
                "draw": str(number),
                "method": draw.method,
                "seed": draw.seed,
                "probability": probability,
                "stratum": stratum or None,
                "unlabelled": unlabelled[share] or None,
                "population": population[share] if len(population) < len(keys) else None,
                "criteria": sorted(criterion_keys) if len(criterion_keys) < len(export.criteria) else None,
            }
            inclusions[item].append({key: value for key, value in inclusion.items() if value is not None})
    return inclusions


def _get_reached_picks(draw: Draw) -> list[tuple[int, float | None, str]]:
    """Return the picks that the queue has reached, because an import treats an unlabelled pick as missing."""
    picks = list(draw.items.order_by("item").values_list("item", "probability", "stratum"))
    by_criterion = find_pending_item_ids({draw: list(draw.criteria.values_list("pk", flat=True))})
    pending = set.intersection(*by_criterion.values()) if by_criterion else set()
    is_reached = [
        item not in pending for item, probability, stratum in picks if probability and stratum != PRELABELLED_STRATUM
    ]
    share = sum(is_reached) / max(len(is_reached), 1) or 1
    return [
        (item, probability and probability * share, stratum)
        for item, probability, stratum in picks
        if item not in pending or not probability
    ]


def iter_judgment_rows(export: ExportScope) -> Iterator[list[ExportRow]]:
    fields = ("version", "state", "score", "sample", "order", "reason", "error")
    flagged_ids = find_flagged_items(export)
    for item_ids in export.iter_item_chunks():
        rows: list[ExportRow] = []
        for item, criterion, version, state, score, sample, order, reason, error in export.load_rows(
            Judgment, item_ids, *fields
        ):
            if version not in export.judges:
                continue
            names, (judge, simulated) = export.criteria[criterion], export.judges[version]
            level, error = (names[score], "") if state in (SCORED, NOT_APPLICABLE) else ("", error or state)
            key = export.items[item], names.spec.id, judge
            flags = flagged_ids.get((version, criterion))
            tuning = " ".join(flag for flag, ids in flags.items() if item in ids) if flags else ""
            rows.append((*key, level, sample, order, reason, error, state, simulated, tuning))
        yield rows


def find_flagged_items(export: ExportScope) -> dict[tuple[int | None, int], dict[str, Container[int]]]:
    """Return the item ids that have each tuning flag, by judge version id and criterion id."""
    version_ids = [version.pk for version in export.versions if version.imported_tuning or not version.imported]
    if not version_ids:
        return {}
    return {
        (judge.version_id, criterion_id): {
            TUNED: export.items if judge.tuned else (),
            EXCLUDED: set(judge.excluded_ids or ()),
            EARLIER_AUDIT: set(judge.earlier_audit_ids),
            QUOTED: set(judge.quoted_ids),
        }
        for criterion_id, judges in load_run_evidence(export.run, list(export.criteria), version_ids)[1].items()
        for judge in judges
        if judge.tuned or judge.quoted_ids
    }
