"""Comparisons between the conditions of a study."""
