from django.db import migrations, models

SCORE_MATCHES_STATE = models.Q(score__isnull=False, state="scored") | models.Q(
    score__isnull=True, state="not_applicable"
)


class Migration(migrations.Migration):
    dependencies = [("labeling", "0004_rename_relations")]

    operations = [
        migrations.RemoveConstraint("assignment", "nobody_gets_an_item_twice"),
        migrations.RemoveConstraint("drawitem", "item_once_in_a_draw"),
        migrations.RemoveConstraint("drawitem", "probability_is_a_chance"),
        migrations.RemoveConstraint("label", "label_score_suits_state"),
        migrations.RemoveConstraint("queueitem", "item_once_in_a_queue"),
        migrations.RemoveConstraint("ruling", "ruling_score_suits_state"),
        migrations.RemoveIndex("queueitem", "free_places"),
        migrations.RenameField("assignment", "place", "queue_item"),
        migrations.RenameField("queueitem", "wanted", "slot_count"),
        migrations.RenameField("queueitem", "free", "free_slot_count"),
        migrations.RenameField("queueitem", "missing", "unfilled_slot_count"),
        migrations.AddConstraint(
            "assignment", models.UniqueConstraint(fields=("queue_item", "rater"), name="assignment_by_rater")
        ),
        migrations.AddConstraint(
            "drawitem", models.UniqueConstraint(fields=("draw", "item"), name="draw_item_by_item")
        ),
        migrations.AddConstraint(
            "drawitem",
            models.CheckConstraint(
                condition=models.Q(probability__gt=0, probability__lte=1), name="draw_item_probability_range"
            ),
        ),
        migrations.AddConstraint(
            "label", models.CheckConstraint(condition=SCORE_MATCHES_STATE, name="label_score_matches_state")
        ),
        migrations.AddConstraint(
            "queueitem", models.UniqueConstraint(fields=("queue", "item"), name="queue_item_by_item")
        ),
        migrations.AddConstraint(
            "ruling", models.CheckConstraint(condition=SCORE_MATCHES_STATE, name="ruling_score_matches_state")
        ),
        migrations.AddIndex(
            "queueitem",
            models.Index(
                fields=["queue", "id"],
                condition=models.Q(free_slot_count__gt=0),
                name="queue_item_with_free_slot",
            ),
        ),
    ]
