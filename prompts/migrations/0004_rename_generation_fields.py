from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("prompts", "0003_move_models")]

    operations = [
        migrations.RenameField("generation", "answering", "assertion_job"),
        migrations.RenameField("generation", "brought_cases", "has_uploaded_cases"),
    ]
