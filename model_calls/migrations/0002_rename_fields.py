from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("model_calls", "0001_move_models")]

    operations = [
        migrations.RenameField("job", "answers", "response_count"),
        migrations.RenameField("job", "unpriced_answers", "unpriced_response_count"),
        migrations.RenameField("job", "unseen_usd", "unconfirmed_usd"),
        migrations.RenameField("pendingcall", "earlier", "retry_state"),
    ]
