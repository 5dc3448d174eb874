"""The report's panels: each is a module here and the template of the same name."""
