"""The cells that the domains are made of."""
