"""Recipes that name a stone's composition, one module each."""
