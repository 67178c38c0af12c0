"""The interface of a backend, the registry, and one folder for each backend that cxrgate ships."""
