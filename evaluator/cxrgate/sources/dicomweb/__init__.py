"""A PACS, read over DICOMweb."""
