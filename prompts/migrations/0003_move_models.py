import django.db.models.deletion
import projects.fields
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('calibration', '0002_rename_tables'),
        ('calibration', '0004_move_models'),
        ('cases', '0007_move_models'),
        ('judging', '0009_move_models'),
        ('model_calls', '0001_move_models'),
        ('projects', '0002_rename_tables'),
        ('prompts', '0002_rename_tables'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name='AssertionResult',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('repeat', models.PositiveSmallIntegerField()),
                        ('position', models.PositiveSmallIntegerField()),
                        ('yes', models.BooleanField(null=True)),
                        ('reason', models.TextField(blank=True)),
                    ],
                ),
                migrations.CreateModel(
                    name='Generation',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('name', models.CharField(max_length=200)),
                        ('details', projects.fields.OrderedJSONField()),
                        ('split', models.CharField(max_length=7)),
                        ('repeats', models.PositiveSmallIntegerField()),
                        ('effort', models.CharField(blank=True, max_length=10)),
                        ('max_tokens', models.PositiveIntegerField()),
                        ('judge_model', models.CharField(blank=True, max_length=200)),
                        ('case_count', models.PositiveIntegerField()),
                        ('size', models.PositiveIntegerField()),
                        ('brought_cases', models.BooleanField()),
                        ('ended', models.BooleanField(default=False)),
                        ('created_at', models.DateTimeField(auto_now_add=True)),
                    ],
                ),
                migrations.CreateModel(
                    name='PendingOutput',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('key', models.CharField(max_length=200)),
                        ('repeat', models.PositiveSmallIntegerField()),
                        ('system', models.CharField(max_length=100)),
                        ('passed', models.BooleanField(null=True)),
                        ('error', models.TextField(blank=True)),
                        ('checks', projects.fields.OrderedJSONField(default=list)),
                        ('text', models.TextField(blank=True)),
                        ('title', models.TextField(null=True)),
                        ('body', models.TextField(null=True)),
                    ],
                ),
                migrations.CreateModel(
                    name='PromptReview',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('digest', models.CharField(max_length=64)),
                        ('base', models.CharField(max_length=200)),
                        ('head', models.CharField(max_length=200)),
                        ('suites', projects.fields.OrderedJSONField()),
                        ('unaffected', projects.fields.OrderedJSONField()),
                        ('limited_by', models.TextField(blank=True)),
                        ('created_at', models.DateTimeField(auto_now_add=True, db_index=True)),
                    ],
                ),
                migrations.CreateModel(
                    name='SavedVariant',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('key', models.CharField(max_length=100)),
                        ('created_at', models.DateTimeField(auto_now_add=True)),
                    ],
                ),
                migrations.CreateModel(
                    name='Variant',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('key', models.CharField(max_length=100)),
                        ('totals', projects.fields.OrderedJSONField(default=dict)),
                    ],
                    options={
                        'ordering': ['id'],
                    },
                ),
                migrations.DeleteModel(
                    name='PeriodicTaskSchedule',
                ),
                migrations.DeleteModel(
                    name='Worker',
                ),
                migrations.AddField(
                    model_name='assertionresult',
                    name='case',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='cases.case'),
                ),
                migrations.AddField(
                    model_name='generation',
                    name='answering',
                    field=models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='model_calls.job'),
                ),
                migrations.AddField(
                    model_name='generation',
                    name='created_by',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
                ),
                migrations.AddField(
                    model_name='generation',
                    name='dataset_version',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='generations', to='cases.datasetversion'),
                ),
                migrations.AddField(
                    model_name='generation',
                    name='job',
                    field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='generation', to='model_calls.job'),
                ),
                migrations.AddField(
                    model_name='generation',
                    name='project',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='generations', to='projects.project'),
                ),
                migrations.AddField(
                    model_name='generation',
                    name='run',
                    field=models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='generation', to='cases.run'),
                ),
                migrations.AddField(
                    model_name='pendingoutput',
                    name='case',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='cases.case'),
                ),
                migrations.AddField(
                    model_name='pendingoutput',
                    name='generation',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pending_outputs', to='prompts.generation'),
                ),
                migrations.AddField(
                    model_name='promptreview',
                    name='created_by',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
                ),
                migrations.AddField(
                    model_name='promptreview',
                    name='job',
                    field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='review', to='model_calls.job'),
                ),
                migrations.AddField(
                    model_name='promptreview',
                    name='project',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='reviews', to='projects.project'),
                ),
                migrations.AddField(
                    model_name='savedvariant',
                    name='dataset',
                    field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='cases.dataset'),
                ),
                migrations.AddField(
                    model_name='savedvariant',
                    name='project',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='saved_variants', to='projects.project'),
                ),
                migrations.AddField(
                    model_name='savedvariant',
                    name='prompt',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='prompts.promptversion'),
                ),
                migrations.AddField(
                    model_name='variant',
                    name='generation',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='variants', to='prompts.generation'),
                ),
                migrations.AddField(
                    model_name='variant',
                    name='prompt',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='variants', to='prompts.promptversion'),
                ),
                migrations.AddField(
                    model_name='assertionresult',
                    name='variant',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='answers', to='prompts.variant'),
                ),
                migrations.DeleteModel(
                    name='Lease',
                ),
                migrations.DeleteModel(
                    name='ProviderBatch',
                ),
                migrations.AddConstraint(
                    model_name='variant',
                    constraint=models.UniqueConstraint(fields=('generation', 'key'), name='variant_by_key'),
                ),
                migrations.DeleteModel(
                    name='Call',
                ),
                migrations.DeleteModel(
                    name='DailySpend',
                ),
                migrations.DeleteModel(
                    name='Job',
                ),
                migrations.DeleteModel(
                    name='PendingCall',
                ),
            ],
        ),
    ]
