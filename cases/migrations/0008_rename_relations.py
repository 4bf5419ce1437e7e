import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('cases', '0007_move_models'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='judgescoreexposure',
            name='one_sighting_of_an_item',
        ),
        migrations.RemoveConstraint(
            model_name='judgescoreexposure',
            name='one_sighting_of_a_run',
        ),
        migrations.AlterField(
            model_name='holdoutaccess',
            name='dataset',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='holdout_accesses', to='cases.dataset'),
        ),
        migrations.AlterField(
            model_name='judgescoreexposure',
            name='item',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='score_exposures', to='cases.item'),
        ),
        migrations.AlterField(
            model_name='judgescoreexposure',
            name='run',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='score_exposures', to='cases.run'),
        ),
        migrations.AddConstraint(
            model_name='judgescoreexposure',
            constraint=models.UniqueConstraint(fields=('user', 'item'), name='score_exposure_by_item'),
        ),
        migrations.AddConstraint(
            model_name='judgescoreexposure',
            constraint=models.UniqueConstraint(fields=('user', 'run'), name='score_exposure_by_run'),
        ),
    ]
