"""Tracings that were made in other programs: matched to frames, previewed, then accepted."""
