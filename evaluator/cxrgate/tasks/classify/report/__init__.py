"""Classification's section of the report."""
