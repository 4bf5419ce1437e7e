from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0001_initial'),
        ('labeling', '0003_rename_tables'),
    ]

    operations = [
        migrations.RenameModel(
            old_name='DriftWatch',
            new_name='DriftMonitor',
        ),
        migrations.RenameModel(
            old_name='KeptResult',
            new_name='CachedResult',
        ),
        migrations.RenameModel(
            old_name='PackedItems',
            new_name='ItemArrayCache',
        ),
        migrations.RenameModel(
            old_name='PackedJudgments',
            new_name='JudgmentArrayCache',
        ),
        migrations.RenameModel(
            old_name='Proposal',
            new_name='JudgeProposal',
        ),
        migrations.RenameField(
            model_name='judgeproposal',
            old_name='lesson_ids',
            new_name='tuning_item_ids',
        ),
        migrations.AlterModelTable(
            name='gateresult',
            table='reporting_gateresult',
        ),
    ]
