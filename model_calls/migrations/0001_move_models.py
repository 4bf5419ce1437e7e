import django.db.models.deletion
import projects.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('calibration', '0002_rename_tables'),
        ('projects', '0002_rename_tables'),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name='PeriodicTaskSchedule',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('task', models.CharField(max_length=200, unique=True)),
                        ('due_at', models.DateTimeField()),
                    ],
                ),
                migrations.CreateModel(
                    name='Worker',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('name', models.CharField(max_length=200, unique=True)),
                        ('providers', projects.fields.OrderedJSONField(default=list)),
                        ('seen_at', models.DateTimeField()),
                    ],
                ),
                migrations.CreateModel(
                    name='Job',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('kind', models.CharField(max_length=20)),
                        ('provider', models.CharField(max_length=20)),
                        ('model_id', models.CharField(blank=True, max_length=200)),
                        ('state', models.CharField(choices=[('running', 'Running'), ('stopped', 'Stopped'), ('cancelled', 'Cancelled'), ('done', 'Done')], db_index=True, default='running', max_length=10)),
                        ('stopped_by', models.CharField(blank=True, choices=[('run_budget', 'Run Budget'), ('daily_budget', 'Daily Budget'), ('provider', 'Provider'), ('fault', 'Fault')], max_length=20)),
                        ('reason', models.TextField(blank=True)),
                        ('concurrency', models.PositiveIntegerField(null=True)),
                        ('budget_usd', models.FloatField(null=True)),
                        ('use_cache', models.BooleanField(default=True)),
                        ('use_batches', models.BooleanField(default=False)),
                        ('shared', projects.fields.OrderedJSONField(default=dict)),
                        ('created_at', models.DateTimeField(auto_now_add=True)),
                        ('ended_at', models.DateTimeField(null=True)),
                        ('total', models.PositiveIntegerField(default=0)),
                        ('succeeded', models.PositiveIntegerField(default=0)),
                        ('failed', models.PositiveIntegerField(default=0)),
                        ('cached', models.PositiveIntegerField(default=0)),
                        ('answers', models.PositiveIntegerField(default=0)),
                        ('unpriced_answers', models.PositiveIntegerField(default=0)),
                        ('spent_usd', models.FloatField(default=0)),
                        ('unseen_usd', models.FloatField(default=0)),
                        ('input_tokens', models.BigIntegerField(default=0)),
                        ('output_tokens', models.BigIntegerField(default=0)),
                        ('timed_calls', models.PositiveIntegerField(default=0)),
                        ('total_latency_ms', models.BigIntegerField(default=0)),
                        ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='jobs', to='projects.project')),
                    ],
                ),
                migrations.CreateModel(
                    name='Lease',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('slots', models.PositiveIntegerField(default=0)),
                        ('reserved_usd', models.FloatField(default=0)),
                        ('reserved_calls', models.PositiveIntegerField(default=0)),
                        ('expires_at', models.DateTimeField()),
                        ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='leases', to='model_calls.job')),
                    ],
                ),
                migrations.CreateModel(
                    name='ProviderBatch',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('tag', models.CharField(max_length=32)),
                        ('remote_id', models.CharField(blank=True, max_length=200)),
                        ('size', models.PositiveIntegerField()),
                        ('reserved_usd', models.FloatField(default=0)),
                        ('reserved_calls', models.PositiveIntegerField(default=0)),
                        ('cancelled', models.BooleanField(default=False)),
                        ('created_at', models.DateTimeField(auto_now_add=True)),
                        ('next_poll_at', models.DateTimeField()),
                        ('blocks_dispatch', models.BooleanField(default=False)),
                        ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='batches', to='model_calls.job')),
                    ],
                ),
                migrations.CreateModel(
                    name='DailySpend',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('day', models.DateField()),
                        ('usd', models.FloatField(default=0)),
                        ('unpriced_calls', models.PositiveIntegerField(default=0)),
                        ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='spending', to='projects.project')),
                    ],
                    options={
                        'constraints': [models.UniqueConstraint(fields=('project', 'day'), name='spend_by_day')],
                    },
                ),
                migrations.CreateModel(
                    name='Call',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('subject', models.BigIntegerField()),
                        ('case_id', models.BigIntegerField(null=True)),
                        ('sample', models.PositiveIntegerField(default=0)),
                        ('step', models.CharField(blank=True, max_length=200)),
                        ('digest', models.CharField(blank=True, max_length=32)),
                        ('cause', models.CharField(blank=True, max_length=20)),
                        ('retried', models.BooleanField(default=False)),
                        ('cached', models.BooleanField(default=False)),
                        ('attempts', models.PositiveIntegerField(default=0)),
                        ('reported_model', models.CharField(blank=True, max_length=200)),
                        ('stop_reason', models.CharField(blank=True, max_length=50)),
                        ('input_tokens', models.PositiveIntegerField(default=0)),
                        ('cache_read_tokens', models.PositiveIntegerField(default=0)),
                        ('output_tokens', models.PositiveIntegerField(default=0)),
                        ('cost_usd', models.FloatField(null=True)),
                        ('latency_ms', models.PositiveIntegerField(null=True)),
                        ('ended_at', models.DateTimeField(auto_now_add=True)),
                        ('error', models.TextField(blank=True)),
                        ('earlier_errors', models.TextField(blank=True)),
                        ('request', projects.fields.OrderedJSONField(null=True)),
                        ('reply', models.TextField(blank=True)),
                        ('job', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='model_calls.job')),
                    ],
                    options={
                        'indexes': [models.Index(fields=['job', 'cause'], name='call_by_job'), models.Index(fields=['digest'], name='call_by_digest'), models.Index(fields=['case_id'], name='call_by_case')],
                    },
                ),
                migrations.CreateModel(
                    name='PendingCall',
                    fields=[
                        ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                        ('subject', models.BigIntegerField()),
                        ('case_id', models.BigIntegerField(null=True)),
                        ('sample', models.PositiveIntegerField(default=0)),
                        ('step', models.CharField(blank=True, max_length=200)),
                        ('lease_id', models.BigIntegerField(default=0)),
                        ('batch_id', models.BigIntegerField(default=0)),
                        ('earlier', projects.fields.OrderedJSONField(null=True)),
                        ('job', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='model_calls.job')),
                    ],
                    options={
                        'indexes': [models.Index(fields=['job', 'lease_id', 'batch_id', 'id'], name='pending_by_holder')],
                    },
                ),
            ],
        ),
    ]
