import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0004_move_models'),
        ('cases', '0008_rename_relations'),
        ('judging', '0010_rename_relations'),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='cachedresult',
            name='kept_result_by_name',
        ),
        migrations.AlterField(
            model_name='cachedresult',
            name='run',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='cached_results', to='cases.run'),
        ),
        migrations.AlterField(
            model_name='driftmonitor',
            name='version',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='drift_monitor', to='judging.judgeversion'),
        ),
        migrations.AlterField(
            model_name='itemarraycache',
            name='run',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='item_array_cache', serialize=False, to='cases.run'),
        ),
        migrations.AddConstraint(
            model_name='cachedresult',
            constraint=models.UniqueConstraint(fields=('run', 'name'), name='cached_result_by_name'),
        ),
    ]
