"""Tables as people and pipelines save them: counts, coordinates and sample sheets."""
