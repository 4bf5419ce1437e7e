"""The detail of one output: hard results, judgments, labels and rulings."""

from collections import defaultdict

from pydantic import Field

from calibration.agreement.audit_split import request_item_comparison
from calibration.blinding import find_hidden_items
from cases.models import Output
from cases.scorecards.scorecard import CheckRow
from evalcore.formats.score_sheets.rows import NOT_APPLICABLE, SCORED
from evalcore.schema import ResponseSchema
from judging.models import Judgment
from labeling.adjudication.rater_labels import record_label_exposures
from labeling.models import Label, Ruling
from labeling.selectors import filter_current_labels, filter_current_rulings
from projects.access import Access
from reporting.runs.output_filters import get_item_id
from rubrics.models import Criterion


class CheckedOutput(ResponseSchema):
    text: str
    title: str | None
    body: str | None
    error: str
    erased: bool
    passed: bool | None
    checks: list[CheckRow]


class OutputResponse(CheckedOutput):
    id: int
    item_id: int | None
    output_id: str
    case_id: str
    category: str
    system: str
    side: str


class RatingResponse(ResponseSchema):
    """A judgment, label or ruling. Without a score, `level` is null and `state` is the cause."""

    id: int
    by: str
    simulated: bool = False
    state: str
    level: str | None
    comment: str
    detail: str = ""
    version_id: int | None = Field(None, description="The judge version, for a judgment.")


class CriterionRatings(ResponseSchema):
    criterion: str
    criterion_id: int
    question: str
    judgments: list[RatingResponse] = []
    labels: list[RatingResponse] = []
    ruling: RatingResponse | None = None
    labels_withheld: bool = Field(False, description="The item is judged, and in the unrevealed audit split.")


class OutputDetail(OutputResponse):
    """`hidden` is true, and `criteria` empty, while the item is in the caller's queue or in an open dispute."""

    hidden: bool
    criteria: list[CriterionRatings]


def describe_output(output: Output) -> OutputResponse:
    field_names = ("id", "system", "side", "text", "title", "body", "error", "erased", "passed")
    return OutputResponse(
        **{name: getattr(output, name) for name in field_names},
        item_id=get_item_id(output),
        output_id=output.key,
        case_id=output.case.key,
        category=output.case.category,
        checks=[{"check": name, "passed": passed, "detail": detail} for name, passed, detail in output.checks],
    )


def get_output_detail(access: Access, output: Output, reveal: bool) -> OutputDetail:
    response = describe_output(output)
    item_id = response.item_id
    scores = Judgment.objects.filter(item=item_id, state__in=[SCORED, NOT_APPLICABLE])
    judged = item_id is not None and scores.exists()
    hidden = item_id is not None and bool(find_hidden_items(access, [item_id], reveal, record=judged))
    criteria = [] if hidden or item_id is None else _get_ratings(access, item_id)
    return OutputDetail(**dict(response), hidden=hidden, criteria=criteria)


def _get_ratings(access: Access, item_id: int) -> list[CriterionRatings]:
    judgments = Judgment.objects.filter(item_id=item_id).select_related("version__judge")
    labels = list(filter_current_labels(Label.objects.filter(item_id=item_id)).select_related("rater"))
    rulings = filter_current_rulings(Ruling.objects.filter(item_id=item_id)).select_related("user")
    rows_by_criterion: dict[int, list[Judgment | Label | Ruling]] = defaultdict(list)
    human_rows: list[Label | Ruling] = [*labels, *rulings]
    judgments = judgments.order_by("version_id", "sample", "order")
    compared_ids = {row.criterion_id for row in human_rows} & {row.criterion_id for row in judgments}
    withheld_ids = request_item_comparison(item_id, compared_ids)
    human_rows = [row for row in human_rows if row.criterion_id not in withheld_ids]
    rows: list[Judgment | Label | Ruling] = [*judgments, *human_rows]
    for row in rows:
        rows_by_criterion[row.criterion_id].append(row)
    record_label_exposures(access, {(item_id, row.criterion_id) for row in human_rows})
    return [
        _build_criterion_ratings(criterion, rows_by_criterion[criterion.id]).model_copy(
            update={"labels_withheld": criterion.id in withheld_ids}
        )
        for criterion in Criterion.objects.filter(pk__in=rows_by_criterion).order_by("id")
    ]


def _build_criterion_ratings(criterion: Criterion, rows: list[Judgment | Label | Ruling]) -> CriterionRatings:
    ratings = CriterionRatings(criterion=criterion.key, criterion_id=criterion.id, question=criterion.spec.question)
    for row in rows:
        level = None if row.score is None else criterion.spec.get_level_name(row.score)
        rating = RatingResponse(id=row.id, by="", state=row.state, level=level, comment="")
        if isinstance(row, Judgment):
            rating.by, rating.simulated = str(row.version), row.version.simulated
            rating.version_id, rating.comment = row.version_id, row.error or row.reason
            qualifiers = [f"repeat {row.sample + 1}" if row.sample else "", row.order and f"order {row.order}"]
            rating.detail = ", ".join(filter(None, qualifiers))
            ratings.judgments.append(rating)
            continue
        rating.comment, rating.detail = row.note, "" if row.blind else "not blind"
        if isinstance(row, Label):
            rating.by, rating.simulated = row.rater.name, row.rater.simulated
            ratings.labels.append(rating)
        else:
            rating.by = row.user.username if row.user else "imported"
            rating.detail = "" if row.blind else "not blind, not counted"
            ratings.ruling = rating
    return ratings
