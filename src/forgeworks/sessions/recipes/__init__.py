"""Recipes: a sequence of skills, with approvals between."""
