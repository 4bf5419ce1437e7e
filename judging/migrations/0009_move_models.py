import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0002_rename_tables'),
        ('judging', '0008_move_models'),
        ('model_calls', '0001_move_models'),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name='diagnosticjudgment',
                    name='call',
                    field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='%(class)ss', to='model_calls.call'),
                ),
                migrations.AlterField(
                    model_name='judgerun',
                    name='job',
                    field=models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='judge_run', to='model_calls.job'),
                ),
                migrations.AlterField(
                    model_name='judgment',
                    name='call',
                    field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='%(class)ss', to='model_calls.call'),
                ),
                migrations.DeleteModel(
                    name='PromptReview',
                ),
            ],
        ),
    ]
