import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('cases', '0008_rename_relations'),
        ('labeling', '0003_rename_tables'),
        ('rubrics', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='labelexposure',
            name='one_disclosure',
        ),
        migrations.AlterField(
            model_name='labelexposure',
            name='item',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='label_exposures', to='cases.item'),
        ),
        migrations.AddConstraint(
            model_name='labelexposure',
            constraint=models.UniqueConstraint(fields=('user', 'item', 'criterion'), name='label_exposure_by_item'),
        ),
    ]
