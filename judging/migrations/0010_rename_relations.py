import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('judging', '0009_move_models'),
    ]

    operations = [
        migrations.AlterField(
            model_name='diagnosticjudgment',
            name='judge_run',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='diagnostic_judgments', to='judging.judgerun'),
        ),
    ]
