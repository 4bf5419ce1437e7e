import django.db.models.deletion
import projects.fields
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('calibration', '0002_rename_tables'),
        ('cases', '0007_move_models'),
        ('projects', '0002_rename_tables'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name='GateResult',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('baseline_name', models.CharField(blank=True, max_length=200)),
                        ('digest', models.CharField(max_length=64, unique=True)),
                        ('outcome', models.CharField(max_length=20)),
                        ('policy', projects.fields.OrderedJSONField()),
                        ('hard', projects.fields.OrderedJSONField()),
                        ('soft', projects.fields.OrderedJSONField()),
                        ('created_at', models.DateTimeField(auto_now_add=True)),
                        ('baseline', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='cases.run')),
                        ('created_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                        ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='gate_results', to='projects.project')),
                        ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='gate_results', to='cases.run')),
                    ],
                ),
            ],
        ),
    ]
