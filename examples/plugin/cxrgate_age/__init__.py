"""An example plug-in for cxrgate."""
