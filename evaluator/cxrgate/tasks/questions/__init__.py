"""Any questions about images, from a JSONL file."""
