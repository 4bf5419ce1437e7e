from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('projects', '0002_rename_tables'),
        ('prompts', '0001_initial'),
    ]

    operations = [
        migrations.RenameModel(
            old_name='Spend',
            new_name='DailySpend',
        ),
        migrations.RenameModel(
            old_name='Schedule',
            new_name='PeriodicTaskSchedule',
        ),
        migrations.RenameField(
            model_name='providerbatch',
            old_name='holds_up_the_rest',
            new_name='blocks_dispatch',
        ),
        migrations.AlterModelTable(
            name='dailyspend',
            table='model_calls_dailyspend',
        ),
        migrations.AlterModelTable(
            name='periodictaskschedule',
            table='model_calls_periodictaskschedule',
        ),
        migrations.AlterModelTable(
            name='job',
            table='model_calls_job',
        ),
        migrations.AlterModelTable(
            name='lease',
            table='model_calls_lease',
        ),
        migrations.AlterModelTable(
            name='providerbatch',
            table='model_calls_providerbatch',
        ),
        migrations.AlterModelTable(
            name='pendingcall',
            table='model_calls_pendingcall',
        ),
        migrations.AlterModelTable(
            name='call',
            table='model_calls_call',
        ),
        migrations.AlterModelTable(
            name='worker',
            table='model_calls_worker',
        ),
    ]
