"""The domains as places: sizes, neighbours, boundaries and masks."""
