"""Array containers for the labels and judgments of one criterion.

An `item` array holds indices into `ItemArrays`. NaN marks an absent value and never reaches a response. Frozen
verdicts store the field names of every class but `Evidence` as JSON keys: see `snapshot.py`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from evalcore.formats.score_sheets.rows import EARLIER_AUDIT, EXCLUDED, QUOTED, TUNED
from evalcore.rubric_spec import CriterionSpec
from evalcore.stats import aggregation
from evalcore.stats.aggregation import Flags, Floats, Ints
from evalcore.stats.features import FeatureGroup, build_context_features
from evalcore.stats.resampling import Resampler
from evalcore.stats.round_weights import SamplingRound

DECLARE_RANDOM_HINT = "If imported labels were drawn at random, import them again with --sample random."


@dataclass(frozen=True, eq=False)
class CategoricalColumn:
    """A string column stored as indices into the sorted `names`."""

    names: tuple[str, ...]
    codes: Ints

    @classmethod
    def from_values(cls, values: Iterable[str | None]) -> Self:
        column = list(values)
        names = sorted(dict.fromkeys(name or "" for name in dict.fromkeys(column)))
        # The empty string sorts first, and also represents None.
        code = {None: 0} | dict(zip(names, range(len(names)), strict=True))
        return cls(tuple(names), np.fromiter(map(code.__getitem__, column), np.int64, len(column)))

    def __getitem__(self, rows: Flags | Ints) -> Self:
        return replace(self, codes=self.codes[rows])


class ColumnTable:
    """Base for dataclasses whose fields are equal-length arrays. `table[rows]` selects rows."""

    def __getitem__(self, rows: Flags | Ints) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class ItemArrays(ColumnTable):
    id: Ints  # primary key, or the row index for files
    key: np.ndarray  # `output_id`
    run: Ints  # run id, or 0 for files
    case: CategoricalColumn  # case key, so that a case is one cluster across runs
    category: CategoricalColumn
    system: CategoricalColumn
    author: CategoricalColumn  # the model or system that generated the output, or a pair's first output
    author_b: CategoricalColumn
    length: Floats
    length_b: Floats  # of a pair's second output
    passed: Floats  # hard check result: 1, 0, or NaN without checks
    audit: Flags
    content: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # `hash_content`, or 0 if unknown

    def __post_init__(self) -> None:
        if not len(self.content):
            object.__setattr__(self, "content", np.zeros(len(self.id), np.int64))

    def __len__(self) -> int:
        return len(self.id)

    def deduplicate(self, flags: Flags, preferred: Flags | None = None) -> Flags:
        """Return `flags` with each content in one run only: that of its first `preferred` item, or its first.

        Copies within one run are part of that run's distribution, so they stay. `get_clusters` ties them.
        """
        rows = np.flatnonzero(flags & (self.content != 0))
        if preferred is not None:
            rows = rows[np.argsort(~preferred[rows], kind="stable")]
        _, first, content = np.unique(self.content[rows], return_index=True, return_inverse=True)
        result = flags.copy()
        result[rows] = self.run[rows] == self.run[rows[first[content]]]
        return result

    def count_distinct(self, rows: Ints) -> int:
        content = self.content[rows]
        return len(np.unique(content[content != 0])) + int((content == 0).sum())

    def get_clusters(self, rows: Ints | Flags) -> Ints:
        """Return every item's independent unit: its case, merged with any that shares content among `rows`."""
        known = self.content[rows] != 0
        cases = self.case.codes[rows][known]
        content = np.unique(self.content[rows][known], return_inverse=True)[1]
        cluster = np.arange(len(self.case.names))
        while True:
            lowest = np.full(len(content), len(cluster))
            np.minimum.at(lowest, content, cluster[cases])
            if np.array_equal(lowest[content], cluster[cases]):
                return cluster[self.case.codes]
            np.minimum.at(cluster, cases, lowest[content])

    @cached_property
    def context(self) -> list[FeatureGroup]:
        """Covariates for predicting human scores on any criterion."""
        length = np.log1p(self.length) - np.log1p(np.nan_to_num(self.length_b))
        return build_context_features([length, self.passed], [self.system.codes, self.category.codes])


@dataclass(frozen=True, eq=False)
class PickArrays(ColumnTable):
    """The randomly drawn items of one criterion, each attributed to the first draw that selected it."""

    item: Ints
    draw: Ints
    probability: Floats

    @classmethod
    def from_draws(cls, draws: Sequence[tuple[Ints, Floats]] = ()) -> Self:
        """`draws` holds each draw's item indices and inclusion probabilities, oldest first."""
        item = np.concatenate([np.empty(0, np.int64), *(rows for rows, _ in draws)])
        probability = np.concatenate([np.empty(0), *(probabilities for _, probabilities in draws)])
        draw = np.repeat(np.arange(len(draws)), [len(rows) for rows, _ in draws])
        return cls(item, draw, probability)[np.unique(item, return_index=True)[1]]


@dataclass(frozen=True)
class RaterIdentity:
    name: str
    simulated: bool = False
    id: int | None = None


@dataclass(frozen=True, eq=False)
class LabelArrays(ColumnTable):
    """One score per rater and item: the latest blind label, or else the latest label."""

    id: Ints  # primary key, or the row index for files
    item: Ints
    rater: Ints  # index into `Evidence.raters`
    score: Floats
    blind: Flags

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[int, int, int, float | None, bool]]) -> Self:
        table = np.fromiter(rows, "i8,i8,i8,f8,?")
        return cls(*(table[name] for name in table.dtype.names or ()))


@dataclass(frozen=True, eq=False)
class JudgmentArrays(ColumnTable):
    """One row per completed item, repeat and presentation order."""

    item: Ints
    score: Floats  # NaN is a judge error, unless `declined`
    sample: Ints
    swapped: Flags  # presented in order "ba"; the score still refers to the stored order
    declined: Flags  # the judge answered "not applicable"


@dataclass(frozen=True, eq=False)
class JudgeScores:
    """One judge version's judgments on one criterion. Array properties have one row per item."""

    name: str
    criterion: CriterionSpec
    size: int
    rows: JudgmentArrays
    version_id: int | None = None
    number: int | None = None
    model: str = ""
    simulated: bool = False
    tuned: bool = False  # its wording was stored after labels were revealed
    withdrawn: str = ""  # the reason that drift detection withdrew its verdict
    # Item ids. If `tuned`, `excluded_ids` cannot certify it, and None means the whole tune split.
    excluded_ids: Sequence[int] | None = None
    earlier_audit_ids: Sequence[int] = ()  # audit items that were labelled before its wording was stored
    quoted_ids: Sequence[int] = ()
    # (item id, score) from earlier versions, on the spent labels that may have been picked as their mistakes.
    earlier_scores: Sequence[tuple[int, float]] = ()

    def apply_tuning_flags(self, ids_by_flag: Mapping[str, Sequence[int]]) -> Self:
        """Return a copy with the tuning fields that an export recorded in `tuning_status`."""
        return replace(
            self,
            tuned=TUNED in ids_by_flag,
            excluded_ids=tuple(ids_by_flag.get(EXCLUDED, ())),
            earlier_audit_ids=tuple(ids_by_flag.get(EARLIER_AUDIT, ())),
            quoted_ids=tuple(ids_by_flag.get(QUOTED, ())),
        )

    @property
    def title(self) -> str:
        return self.name if self.number is None else f"{self.name} v{self.number}"

    @cached_property
    def valid(self) -> JudgmentArrays:
        missing = np.isnan(self.rows.score)
        return self.rows[~missing] if missing.any() else self.rows

    @cached_property
    def asked(self) -> Flags:
        return np.bincount(self.rows.item, minlength=self.size) > 0

    @cached_property
    def scored(self) -> Flags:
        return ~np.isnan(self.mean)

    @cached_property
    def failed(self) -> Flags:
        is_error = np.isnan(self.rows.score) & ~self.rows.declined
        return (np.bincount(self.rows.item[is_error], minlength=self.size) > 0) & ~self.scored

    @cached_property
    def mean(self) -> Floats:
        """The mean over repeats and orders. Use `counts` on a nominal scale, where it is meaningless."""
        return aggregation.compute_item_means(self.valid.item, self.valid.score, self.size)

    @cached_property
    def counts(self) -> Floats:
        return _count_levels(self.valid.item, self.valid.score, self.size, self.criterion)

    @cached_property
    def answer(self) -> Floats:
        """The level nearest to the mean on an ordinal scale, otherwise the mode."""
        if not self.criterion.scale.is_graded:
            return aggregation.compute_mode_shares(self.counts)
        return _count_levels(np.flatnonzero(self.scored), self.mean[self.scored], self.size, self.criterion)


@dataclass(frozen=True, eq=False)
class Evidence:
    """All data on one criterion. Array properties have one row per item, and 2-D ones a column per level."""

    criterion: CriterionSpec
    items: ItemArrays
    raters: tuple[RaterIdentity, ...]
    labels: LabelArrays
    rulings: Floats  # for each item, the score of its latest blind ruling
    judges: tuple[JudgeScores, ...]
    run_sizes: dict[int, int]  # item count by run id, including unloaded items, minus inapplicable ones
    picks: PickArrays = field(default_factory=PickArrays.from_draws)
    criterion_id: int | None = None
    non_blind_ruling_count: int = 0  # items whose latest ruling is excluded as not blind
    inapplicable: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # items labelled N/A
    # Randomly selected items without a blind answer: skipped, erased, or labelled after exposure.
    missing: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    # Answered items that no random draw selected, which may be hand-picked.
    undrawn: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    # Items that are recorded as hand-picked for labelling. A random draw may have selected them as well.
    picked: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    rounds: Sequence[SamplingRound] = ()  # the random draws for this criterion, oldest first
    weight_factors: Floats | float = 1.0  # set by `PairedRatings` for one judge

    @cached_property
    def counts(self) -> Floats:
        """The number of raters who chose each level."""
        return _count_levels(self.labels.item, self.labels.score, len(self.items), self.criterion)

    @cached_property
    def mean(self) -> Floats:
        """The ruling, or else the raters' mean: the target of correlations and estimates."""
        means = aggregation.compute_item_means(self.labels.item, self.labels.score, len(self.items))
        return np.where(np.isnan(self.rulings), means, self.rulings)

    @cached_property
    def labelled(self) -> Flags:
        return ~np.isnan(self.mean)

    @cached_property
    def answer(self) -> Floats:
        """The human answer: the ruling, or else the median (ordinal scale) or the mode of the labels."""
        ruled = np.flatnonzero(~np.isnan(self.rulings))
        answer = self.criterion.scale.aggregate_counts(self.counts)
        answer[ruled] = _count_levels(np.arange(len(ruled)), self.rulings[ruled], len(ruled), self.criterion)
        return answer

    @cached_property
    def is_missing(self) -> Flags:
        return np.bincount(self.missing, minlength=len(self.items)) > 0

    @cached_property
    def census(self) -> Flags:
        """Whether every item of this item's run is labelled or missing."""
        runs, counts = np.unique(self.items.run[self.labelled | self.is_missing], return_counts=True)
        complete_runs = [run for run, count in zip(runs.tolist(), counts, strict=True) if count == self.run_sizes[run]]
        return np.isin(self.items.run, complete_runs)

    @cached_property
    def random(self) -> Flags:
        """Whether the item is labelled and representative: randomly drawn, or in a fully labelled run."""
        return self.labelled & (self.census | (np.bincount(self.picks.item, minlength=len(self.items)) > 0))

    @cached_property
    def weights(self) -> Floats:
        """Inverse inclusion probabilities, normalized to a mean of 1 within each draw."""
        drawn = self.picks[((self.labelled | self.is_missing) & ~self.census)[self.picks.item]]
        inverse, weights = 1 / drawn.probability, np.ones(len(self.items))
        weights[drawn.item] = inverse / aggregation.compute_item_means(drawn.draw, inverse, 0)[drawn.draw]
        return weights * self.weight_factors

    def build_resampler(self, rows: Ints | Flags) -> Resampler:
        """Cluster `rows` by case and content, and apply the sampling weights."""
        return Resampler(self.items.get_clusters(rows)[rows], self.weights[rows])

    def has_simulated_labels(self, items: Ints | Flags) -> bool:
        """Return whether a simulated rater labelled any of `items`."""
        simulated = np.array([rater.simulated for rater in self.raters], bool)
        mask = np.zeros(len(self.items), bool)
        mask[items] = True
        return bool(simulated[self.labels.rater[mask[self.labels.item]]].any())

    def filter_blind(self) -> Self:
        """Drop the labels given after exposure to a judge's score or another rater's label."""
        return self if self.labels.blind.all() else self._blind_evidence

    @cached_property
    def _blind_evidence(self) -> Self:
        return replace(self, labels=self.labels[self.labels.blind])

    def select_items(self, mask: Flags) -> Self:
        """Return the evidence restricted to `mask`, with item indices renumbered."""
        if mask.all():
            return self
        new_index = np.cumsum(mask) - 1
        labels, picks = self.labels[mask[self.labels.item]], self.picks[mask[self.picks.item]]
        judges = []
        for judge in self.judges:
            rows = judge.rows[mask[judge.rows.item]]
            judges.append(replace(judge, size=int(mask.sum()), rows=replace(rows, item=new_index[rows.item])))
        return replace(
            self,
            items=self.items[mask],
            labels=replace(labels, item=new_index[labels.item]),
            picks=replace(picks, item=new_index[picks.item]),
            rulings=self.rulings[mask],
            inapplicable=new_index[self.inapplicable[mask[self.inapplicable]]],
            missing=new_index[self.missing[mask[self.missing]]],
            undrawn=new_index[self.undrawn[mask[self.undrawn]]],
            picked=new_index[self.picked[mask[self.picked]]],
            rounds=(),
            judges=tuple(judges),
        )


def _count_levels(item: Ints, scores: Floats, item_count: int, criterion: CriterionSpec) -> Floats:
    level = aggregation.find_nearest_levels(scores, criterion.points)
    return aggregation.count_levels(item, level, item_count, len(criterion.points))
