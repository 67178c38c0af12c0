"""Reads a folder of a product's own result files, DICOM Structured Reports or JSON, as predictions."""
