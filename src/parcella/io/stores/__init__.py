"""Objects that other analysis tools saved."""
