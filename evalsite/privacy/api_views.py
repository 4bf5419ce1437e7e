from cases.datasets.selectors import get_dataset_or_404
from evalsite.privacy import retention, services
from evalsite.privacy.dataset_deletion import delete_dataset
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from projects.forms import DeletionConfirmationQuery


@define_endpoint(Permission.MANAGE)
def set_retention(access: Access, body: retention.RetentionRequest) -> retention.RetentionResult:
    """Set how long text is kept, and erase what is already older. Scores and statistics stay."""
    return retention.set_retention(access, body)


@define_endpoint(Permission.MANAGE)
def erase_case(access: Access, body: services.ErasureRequest) -> services.ErasureSummary:
    """Erase a case's text, its outputs, and all that judges and people wrote about them. Scores stay."""
    return services.erase_case(access, body)


@define_endpoint(Permission.EDIT, status=204)
def remove_dataset(access: Access, dataset_id: int, query: DeletionConfirmationQuery) -> None:
    """Delete a dataset, with its cases, runs and labels. Unless it is empty, `confirm` must be its name."""
    delete_dataset(access, get_dataset_or_404(access, dataset_id), query.confirm)
