from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0002_rename_tables'),
        ('judging', '0007_rename_tables'),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveField(
                    model_name='promptreview',
                    name='created_by',
                ),
                migrations.RemoveField(
                    model_name='promptreview',
                    name='job',
                ),
                migrations.RemoveField(
                    model_name='promptreview',
                    name='project',
                ),
            ],
        ),
    ]
