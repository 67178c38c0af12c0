"""`cxrgate demo`: synthetic chests, and small models that measure them."""
