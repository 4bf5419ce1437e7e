from datetime import timedelta

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Exists, Min, OuterRef, Q


def backfill_label_reveals(apps: Apps, schema_editor: object) -> None:
    """Derive reveals from tuned versions, and from items whose labels and scores one user has seen."""
    reveals = apps.get_model("judging", "LabelReveal").objects
    tuned = apps.get_model("judging", "JudgeVersion").objects.filter(tuned=True)
    for criterion_id, created_at in tuned.values_list("rubric_version__members").annotate(Min("created_at")):
        reveals.create(criterion_id=criterion_id, created_at=created_at - timedelta(microseconds=1))
    sightings = apps.get_model("cases", "Sighting").objects.filter(
        Q(item=OuterRef("item")) | Q(run=OuterRef("item__run")), user=OuterRef("user")
    )
    disclosed = apps.get_model("labeling", "Disclosure").objects.filter(Exists(sightings))
    for criterion_id, run_id, is_audit in disclosed.values_list(
        "criterion", "item__run", "item__case__audit"
    ).distinct():
        reveals.create(criterion_id=criterion_id, run_id=run_id, includes_audit=is_audit)


class Migration(migrations.Migration):
    dependencies = [
        ("judging", "0002_label_reveals"),
        ("cases", "0001_initial"),
        ("labeling", "0001_initial"),
    ]

    operations = [migrations.RunPython(backfill_label_reveals, migrations.RunPython.noop, elidable=True)]
