"""The explorer: the page of the report, served from a result, in which domains can be edited."""
