"""Reduce the history of labels and rulings to the effective ones, and find the sampled and missing items."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from calibration.evidence.arrays import Evidence, ItemArrays, JudgeScores, LabelArrays, PickArrays, RaterIdentity
from evalcore.rubric_spec import CriterionSpec
from evalcore.stats.aggregation import Flags, Floats, Ints
from evalcore.stats.round_weights import SamplingRound


def assemble_evidence(
    criterion: CriterionSpec,
    items: ItemArrays,
    raters: tuple[RaterIdentity, ...],
    labels: LabelArrays,
    rulings: LabelArrays,
    judges: tuple[JudgeScores, ...],
    run_sizes: dict[int, int],
    rounds: Sequence[SamplingRound],
) -> Evidence:
    """A NaN score means "not applicable": the item is subtracted from its run's size.

    A label revised after exposure to the judge's score does not replace the blind one: raters revise where they
    disagree with the judge, which would inflate agreement. Non-blind rulings are excluded for the same reason.
    """
    attempted = np.bincount(np.append(labels.item, rulings.item), minlength=len(items)) > 0
    non_blind_count = int((~_select_latest(rulings, np.zeros(len(rulings.id), bool)).blind).sum())
    labels, rulings = _select_latest(labels, labels.blind), rulings[rulings.blind]
    rulings = _select_latest(rulings, rulings.blind)
    ruling_scores = np.full(len(items), np.nan)
    ruling_scores[rulings.item] = rulings.score
    ruled_out = np.isin(labels.item, rulings.item[np.isnan(rulings.score)])
    scored = labels[~np.isnan(labels.score) & ~ruled_out]
    answered = np.union1d(labels.item[labels.blind], rulings.item)
    inapplicable = np.setdiff1d(answered[np.isnan(ruling_scores[answered])], scored.item[scored.blind])
    inapplicable_counts = Counter(items.run[inapplicable].tolist())
    sizes = {run: size - inapplicable_counts[run] for run, size in run_sizes.items()}
    is_answered = np.bincount(answered, minlength=len(items)) > 0
    picks = build_picks(items, rounds, is_answered, run_sizes)
    return Evidence(
        criterion,
        items,
        raters,
        scored,
        ruling_scores,
        judges,
        sizes,
        picks,
        non_blind_ruling_count=non_blind_count,
        inapplicable=inapplicable,
        missing=find_missing(items, picks, is_answered, attempted, run_sizes),
        undrawn=np.setdiff1d(answered, picks.item),
        rounds=rounds,
    )


def _select_latest(rows: LabelArrays, preferred: Flags) -> LabelArrays:
    rows = rows[np.lexsort((rows.id, preferred, rows.rater, rows.item))]
    return rows[(np.diff(rows.item, append=-1) != 0) | (np.diff(rows.rater, append=-1) != 0)]


def build_picks(
    items: ItemArrays, rounds: Sequence[SamplingRound], answered: Flags, run_sizes: dict[int, int]
) -> PickArrays:
    """Return the items that `rounds` have reached, plus a matching share of the labels outside their frames.

    A frame excludes items that were already `answered`, and someone may have chosen those. They join the
    sample at the round's sampling fraction, as if the frame had included them.
    """
    drawn = np.zeros(len(items), bool)
    for draw in rounds:
        drawn[draw.rows[draw.reached]] = True
    selected, samples = np.zeros(len(items), bool), []
    for draw in rounds:
        rows, probabilities = draw.rows[draw.reached], draw.probabilities[draw.reached]
        candidates = ~draw.frame & answered & ~drawn & ~selected
        excluded = ~draw.frame & (candidates | selected)
        parts = [
            (rows, probabilities),
            *_sample_candidates(items, rows, probabilities, candidates, excluded, run_sizes),
        ]
        all_rows, all_probabilities = map(np.concatenate, zip(*parts, strict=True))
        samples.append((all_rows, all_probabilities))
        selected[all_rows] = True
    return PickArrays.from_draws(samples)


def find_missing(
    items: ItemArrays, picks: PickArrays, answered: Flags, attempted: Flags, run_sizes: dict[int, int]
) -> Ints:
    """Return the `picks` that are not `answered`, and the same for an undrawn run that is wholly `attempted`.

    `attempted` flags the items with any label or ruling, blind or not.
    """
    runs, counts = np.unique(items.run[attempted], return_counts=True)
    complete = [run for run, count in zip(runs.tolist(), counts, strict=True) if count == run_sizes[run]]
    expected = np.isin(items.run, np.setdiff1d(complete, items.run[picks.item]))
    expected[picks.item] = True
    return np.flatnonzero(expected & ~answered)


def _sample_candidates(
    items: ItemArrays, rows: Ints, probabilities: Floats, candidates: Flags, excluded: Flags, run_sizes: dict[int, int]
) -> Iterator[tuple[Ints, Floats]]:
    """Yield, for each run, a seeded sample of `candidates` at the fraction that `rows` are of the rest."""
    for run in np.intersect1d(items.run[rows], items.run[candidates]).tolist():
        in_run = items.run == run
        run_probabilities = probabilities[in_run[rows]]
        fraction = len(run_probabilities) / (run_sizes[run] - (excluded & in_run).sum())
        shuffled = np.random.default_rng(0).permutation(np.flatnonzero(candidates & in_run))
        sample = shuffled[: round(fraction * len(shuffled))]
        yield sample, np.full(len(sample), 1 / np.mean(1 / run_probabilities))
