"""A reader for the output of each instrument."""
