import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("learning", "0003_scores_voided"),
        ("tracing", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="tracing",
            name="decoder",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="learning.modelversion"
            ),
        ),
    ]
