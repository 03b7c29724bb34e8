from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("runtime", "0001_cache_table")]
    operations = [
        migrations.RunSQL(
            "CREATE TABLE installation (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), paired boolean DEFAULT false);"
            "INSERT INTO installation DEFAULT VALUES"
        )
    ]
