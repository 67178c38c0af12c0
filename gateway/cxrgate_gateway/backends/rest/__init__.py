"""A vendor's own HTTP API, described by config alone."""
