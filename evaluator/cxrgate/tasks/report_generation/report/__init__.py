"""Report generation's section of the report."""
