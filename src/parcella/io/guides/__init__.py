"""Read a guide: a column, a table of spots, drawn shapes, or marker genes."""
