from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0002_rename_tables'),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveField(
                    model_name='gateresult',
                    name='baseline',
                ),
                migrations.RemoveField(
                    model_name='gateresult',
                    name='created_by',
                ),
                migrations.RemoveField(
                    model_name='gateresult',
                    name='project',
                ),
                migrations.RemoveField(
                    model_name='gateresult',
                    name='run',
                ),
            ],
        ),
    ]
