"""Results as files, for viewers, R and spreadsheets."""
