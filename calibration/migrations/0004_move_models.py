import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0002_rename_tables'),
        ('calibration', '0003_move_models'),
        ('model_calls', '0001_move_models'),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name='judgeproposal',
                    name='drafting',
                    field=models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='proposal', to='model_calls.job'),
                ),
                migrations.DeleteModel(
                    name='GateResult',
                ),
            ],
        ),
    ]
