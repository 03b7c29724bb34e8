"""Removing everything that is held about one patient."""
