from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0002_rename_tables'),
        ('cases', '0006_rename_tables'),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.DeleteModel(
                    name='AssertionResult',
                ),
                migrations.DeleteModel(
                    name='PendingOutput',
                ),
                migrations.DeleteModel(
                    name='SavedVariant',
                ),
                migrations.DeleteModel(
                    name='Generation',
                ),
                migrations.DeleteModel(
                    name='Variant',
                ),
            ],
        ),
    ]
