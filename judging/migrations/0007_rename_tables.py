from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('cases', '0006_rename_tables'),
        ('judging', '0006_deleted_labels'),
    ]

    operations = [
        migrations.RenameModel(
            old_name='Review',
            new_name='PromptReview',
        ),
        migrations.RenameModel(
            old_name='TrialJudgment',
            new_name='DiagnosticJudgment',
        ),
        migrations.AlterModelTable(
            name='promptreview',
            table='prompts_promptreview',
        ),
    ]
