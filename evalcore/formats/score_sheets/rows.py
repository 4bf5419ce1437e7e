"""Parsed labels and judgments. `criterion` has the rubric's spelling, and `score` is one of its `points`."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, compress
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field

from evalcore.rubric_spec import RubricSpec
from evalcore.schema import InputSchema
from evalcore.tabular.table import Table

SCORED, NOT_APPLICABLE = "scored", "not_applicable"
OFF_SCALE, UNREADABLE, FAILED = "off_scale", "unreadable", "failed"

# The flags in a judgment's `tuning_status`: its judge is tuned on the criterion; the item cannot certify the
# judge; the item is in the audit split and was labelled before the tuning; the judge's wording quotes the item.
TUNING_FLAGS = TUNED, EXCLUDED, EARLIER_AUDIT, QUOTED = "tuned", "excluded", "earlier_audit", "quoted"
# With the header of a judge's score column appended, it names the column of that judge's flags.
TUNING_HEADER_PREFIX = "tuning_status:"

Probability = Annotated[float, Field(gt=0, le=1)]
Stratum = Annotated[str, Field(max_length=200)]


class DrawInclusion(InputSchema):
    """A labelled output's membership in a draw. A hand-picked output has no probability.

    The rest of the draw's record is split across its labelled outputs, so that no cell exceeds the length limit.
    """

    draw: str
    method: Literal["random", "stratified", "declared", "picked"]
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    probability: Probability | None = None
    stratum: Stratum = ""
    # Outputs that were drawn and have no label, each with its probability and stratum.
    unlabelled: list[tuple[str, Probability | None, Stratum]] = []
    # Outputs that could have been drawn. None means the whole run.
    population: list[str] | None = None
    # The ids of the criteria that raters were asked about. None means all of them.
    criteria: list[str] | None = None


class RecordedDraw(NamedTuple):
    method: str
    seed: int | None
    picks: list[tuple[str, float | None, str]]  # output id, probability, stratum; unlabelled outputs too
    population: list[str] | None  # None means the whole run
    criteria: list[str] | None

    def has_criterion(self, criterion: str) -> bool:
        return self.criteria is None or criterion in self.criteria


def reconstruct_draws(inclusions: Mapping[str, list[DrawInclusion]]) -> list[RecordedDraw]:
    """Rebuild the draws in their original order, since an output in several draws belongs to the earliest."""
    members: dict[str, list[tuple[str, DrawInclusion]]] = defaultdict(list)
    for output_id, output_inclusions in inclusions.items():
        for inclusion in output_inclusions:
            members[inclusion.draw].append((output_id, inclusion))
    draws = []
    for name in sorted(members, key=lambda name: (len(name), name)):
        parts = [part for _, part in members[name]]
        picks = {pick[0]: pick for part in parts for pick in part.unlabelled}
        picks |= {key: (key, part.probability, part.stratum) for key, part in members[name]}
        population = None if parts[0].population is None else [k for p in parts for k in p.population or ()]
        first = parts[0]
        draws.append(RecordedDraw(first.method, first.seed, list(picks.values()), population, first.criteria))
    return draws


class LabelRow(NamedTuple):
    line: int
    output_id: str
    criterion: str
    rater: str
    state: str
    score: float | None
    note: str = ""
    blind: bool = True
    simulated: bool = False
    swapped: bool = False
    labelled_at: datetime | None = None


def build_declared_draw(labels: Sequence[LabelRow], output_count: int) -> RecordedDraw:
    """Return a draw that declares the labelled outputs a simple random sample of `output_count` outputs."""
    labelled, criterion_ids = (sorted({row.output_id for row in labels}), sorted({row.criterion for row in labels}))
    return RecordedDraw(
        "declared", None, [(key, len(labelled) / output_count, "") for key in labelled], None, criterion_ids
    )


class JudgmentRow(NamedTuple):
    """One judgment. Any `state` except scored and not applicable is a judge error, described by `error`."""

    line: int
    output_id: str
    criterion: str
    judge: str
    state: str
    score: float | None
    sample: int = 0
    order: str = ""
    reason: str = ""
    error: str = ""
    simulated: bool = False
    tuning_status: str = ""  # `TUNING_FLAGS`, separated by spaces


@dataclass(frozen=True, slots=True)
class JudgmentRows:
    """`JudgmentRow`s stored by column, since there may be a million. The lists are shared and must not be mutated."""

    line: Sequence[int] = ()
    output_id: Sequence[str] = ()
    criterion: Sequence[str] = ()
    judge: Sequence[str] = ()
    state: Sequence[str] = ()
    score: Sequence[float | None] = ()
    sample: Sequence[int] = ()
    order: Sequence[str] = ()
    reason: Sequence[str] = ()
    error: Sequence[str] = ()
    simulated: Sequence[bool] = ()
    tuning_status: Sequence[str] = ()

    @classmethod
    def from_parts(cls, parts: list[Self]) -> Self:
        columns: Iterable[Any] = zip(*(part.columns for part in parts), strict=True)
        return parts[0] if len(parts) == 1 else cls(*(list(chain(*each)) for each in columns))

    @property
    def columns(self) -> list[Sequence[Any]]:
        return [getattr(self, name) for name in JudgmentRow._fields]

    def __len__(self) -> int:
        return len(self.line)

    def __iter__(self) -> Iterator[JudgmentRow]:
        return map(JudgmentRow, *self.columns, strict=False)

    def __getitem__(self, index: int) -> JudgmentRow:
        return JudgmentRow._make(column[index] for column in self.columns)

    def group_tuning_flags(self) -> dict[tuple[str, bool, str], dict[str, list[str]]]:
        """Return the output ids that have each tuning flag, by judge, `simulated` and criterion."""
        groups: dict[tuple[str, bool, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for index in compress(range(len(self)), self.tuning_status):
            flags = groups[self.judge[index], self.simulated[index], self.criterion[index]]
            for flag in self.tuning_status[index].split():
                flags[flag].append(self.output_id[index])
        return groups

    def select_rows(self, indexes: Sequence[int]) -> Self:
        return type(self)(*(select_by_index(column, indexes) for column in self.columns))


def select_by_index[T](column: Sequence[T], indexes: Sequence[int]) -> Sequence[T]:
    """Return the cells at the ascending `indexes`. `column` is not copied if all are selected."""
    return column if len(indexes) == len(column) else list(map(column.__getitem__, indexes))


@dataclass(slots=True)
class ParsedScores:
    """The scores in a file. If a rater labelled an item twice, both rows are included and the last is current."""

    rubric: RubricSpec
    inferred: bool = False
    labels: list[LabelRow] = field(default_factory=list)
    rulings: list[LabelRow] = field(default_factory=list)
    judgments: JudgmentRows = field(default_factory=JudgmentRows)
    inclusions: dict[str, list[DrawInclusion]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    # The case id of each output, if a score file has case ids or inputs.
    cases: dict[str, str] = field(default_factory=dict)
    # The table and its field headers, if the score sheet also lists the outputs.
    output_sheet: tuple[Table, dict[str, str]] | None = None

    @property
    def count(self) -> int:
        return len(self.labels) + len(self.rulings) + len(self.judgments)

    def filter_generated_outputs(self, generated_ids: Container[str]) -> None:
        """Drop the scores of outputs outside `generated_ids`: a failed generation has no text to score."""
        initial_count, ids = self.count, self.judgments.output_id
        self.labels = [row for row in self.labels if row.output_id in generated_ids]
        self.rulings = [row for row in self.rulings if row.output_id in generated_ids]
        if not all(map(generated_ids.__contains__, ids)):
            self.judgments = self.judgments.select_rows(
                [index for index, key in enumerate(ids) if key in generated_ids]
            )
        if dropped_count := initial_count - self.count:
            self.notices.append(f"Scores left out because their output failed to generate: {dropped_count:,}.")
