from django.shortcuts import get_object_or_404
from pydantic import Field

from calibration.estimates.schemas import RunDifferences, RunEstimates
from calibration.estimates.selectors import compare_runs, estimate_run
from evalcore.schema import Id, InputSchema
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


class BaselineQuery(InputSchema):
    baseline_id: Id = Field(description="The id of the run to compare with.")


@define_endpoint(Permission.VIEW)
def get_estimates(access: Access, run_id: int) -> RunEstimates:
    """What people would score the run on each criterion: corrected, from labels alone, borrowed and raw."""
    return estimate_run(get_object_or_404(access.project.runs, pk=run_id))


@define_endpoint(Permission.VIEW)
def get_differences(access: Access, run_id: int, query: BaselineQuery) -> RunDifferences:
    """The run's soft scores less a baseline's, paired by case: better, worse, or not yet known."""
    run, baseline = (get_object_or_404(access.project.runs, pk=pk) for pk in (run_id, query.baseline_id))
    return compare_runs(run, baseline)
