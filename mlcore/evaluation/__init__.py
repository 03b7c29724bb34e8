"""Scores, each with its count of patients, an interval over patients and a trivial baseline."""
