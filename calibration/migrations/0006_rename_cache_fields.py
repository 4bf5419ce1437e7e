import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0005_rename_relations'),
    ]

    operations = [
        migrations.RenameField(model_name='itemarraycache', old_name='method', new_name='cache_version'),
        migrations.RenameField(model_name='judgmentarraycache', old_name='method', new_name='cache_version'),
        migrations.AlterField(
            model_name='judgmentarraycache',
            name='judgments',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='array_cache', serialize=False, to='judging.judgmentset'),
        ),
    ]
