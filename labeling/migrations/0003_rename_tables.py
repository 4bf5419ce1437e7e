from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('judging', '0007_rename_tables'),
        ('labeling', '0002_assignment_skip_note'),
    ]

    operations = [
        migrations.RenameModel(
            old_name='Disclosure',
            new_name='LabelExposure',
        ),
    ]
