"""What the domains say to each other: pairs of a ligand and its receptor."""
