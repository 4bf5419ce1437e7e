from django.shortcuts import get_object_or_404

from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.documents import read_spec
from labeling.rubric_editor.services import RubricEditImpact, compute_edit_impact, delete_rubric
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from projects.forms import DeletionConfirmationQuery
from rubrics.api_views import RubricUpload


@define_endpoint(Permission.EDIT)
def preview_rubric_impact(access: Access, body: RubricUpload) -> RubricEditImpact:
    """Count the labels that would and would not apply to this version of the rubric. Nothing is saved."""
    return compute_edit_impact(access.project, read_spec(body.rubric, RubricSpec))


@define_endpoint(Permission.EDIT, status=204)
def delete_project_rubric(access: Access, rubric_id: int, query: DeletionConfirmationQuery) -> None:
    """Delete a rubric with its versions and queues, and the labels that no other rubric shares."""
    delete_rubric(access, get_object_or_404(access.project.rubrics, pk=rubric_id), query.confirm)
