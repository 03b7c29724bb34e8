"""Exact counts that cost the same at a million rows as at ten, because the database keeps them as rows change."""
