"""Looking after an installation: health, backups and diagnosis."""
