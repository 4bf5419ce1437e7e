"""The run report schema. The Python client imports this module, so it must not use Django."""

from calibration.agreement.schemas import AgreementReport
from calibration.estimates.schemas import RunEstimates
from cases.runs.schemas import RunResponse
from cases.scorecards.scorecard import Scorecard
from evalcore.schema import ResponseSchema


class RunReport(ResponseSchema):
    """Hard results, soft scores and judge agreement, reported separately."""

    run: RunResponse
    hard: Scorecard
    soft: RunEstimates
    agreement: AgreementReport
    # Holdout outputs that count in the totals, but are not listed until the holdout is opened.
    withheld: int
    holdout_uses: int | None
