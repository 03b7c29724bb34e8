"""Recipes that outline labels, one module each."""
