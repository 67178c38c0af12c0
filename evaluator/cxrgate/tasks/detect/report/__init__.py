"""Detection's section of the report."""
