"""Gene sets among the domains' markers."""
