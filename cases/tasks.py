"""Delete the unpublished rows of interrupted writes."""

from datetime import timedelta

from django.utils import timezone

from cases.models import Case, Dataset, DatasetVersion, ImportBatch, Run

# Much longer than the largest import takes, so that no write in progress is deleted.
ABANDONED_AFTER = timedelta(hours=6)


def delete_abandoned_writes() -> None:
    cutoff = timezone.now() - ABANDONED_AFTER
    for model in (ImportBatch, Run, DatasetVersion):
        model.with_hidden.filter(published=False, created_at__lt=cutoff).delete()
    # Skip datasets with an unpublished version, which may be about to reference an orphaned case.
    staging = DatasetVersion.with_hidden.filter(published=False).values("dataset_id")
    Case.objects.filter(entries=None, dataset__in=Dataset.objects.exclude(pk__in=staging)).delete()
