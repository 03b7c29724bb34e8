"""Folders and zips of files, and the table that says whose they are."""
