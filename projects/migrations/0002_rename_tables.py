from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0001_initial'),
        ('cases', '0005_item_content_index'),
        ('judging', '0006_deleted_labels'),
        ('labeling', '0002_assignment_skip_note'),
        ('projects', '0001_initial'),
        ('prompts', '0001_initial'),
        ('rubrics', '0001_initial'),
    ]

    operations = [
        migrations.RenameModel(
            old_name='AnsweredRequest',
            new_name='IdempotencyRecord',
        ),
        migrations.RenameField(
            model_name='token',
            old_name='made_with',
            new_name='parent_token',
        ),
        migrations.RenameField(
            model_name='invitation',
            old_name='made_with',
            new_name='parent_token',
        ),
    ]
