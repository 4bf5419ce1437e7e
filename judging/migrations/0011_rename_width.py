from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("judging", "0010_rename_relations")]

    operations = [
        migrations.RenameField("judgerun", "width", "criterion_count"),
    ]
