from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('cases', '0005_item_content_index'),
        ('prompts', '0002_rename_tables'),
    ]

    operations = [
        migrations.RenameModel(
            old_name='Batch',
            new_name='ImportBatch',
        ),
        migrations.RenameModel(
            old_name='Sighting',
            new_name='JudgeScoreExposure',
        ),
        migrations.RenameModel(
            old_name='HoldoutOpening',
            new_name='HoldoutAccess',
        ),
        migrations.RenameModel(
            old_name='Answer',
            new_name='AssertionResult',
        ),
        migrations.AlterModelTable(
            name='generation',
            table='prompts_generation',
        ),
        migrations.AlterModelTable(
            name='variant',
            table='prompts_variant',
        ),
        migrations.AlterModelTable(
            name='savedvariant',
            table='prompts_savedvariant',
        ),
        migrations.AlterModelTable(
            name='pendingoutput',
            table='prompts_pendingoutput',
        ),
        migrations.AlterModelTable(
            name='assertionresult',
            table='prompts_assertionresult',
        ),
    ]
