"""Domains that follow a guide: from a few labelled spots to a label for every spot."""
