"""The genes that mark domains or vary in space."""
