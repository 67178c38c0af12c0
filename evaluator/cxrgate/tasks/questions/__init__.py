"""Any questions about images, from JSON lines or a table."""
